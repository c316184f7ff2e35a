"""Starts the `hassle-jax` command."""

from hassle_jax.training.signals import quit_on_interrupt


def run() -> None:
    quit_on_interrupt()  # before the slow imports
    from hassle_jax.cli.main import main

    main(prog_name="hassle-jax")


if __name__ == "__main__":
    run()

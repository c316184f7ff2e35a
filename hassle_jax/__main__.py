from hassle_jax.cli.main import main

main(prog_name="hassle-jax")

import io
import sys

import tqdm.std

from hassle_jax.common.progress import progress_bar


def written(monkeypatch, seconds, terminal=False):
    """By a job of 1,000 equal parts, on a made-up clock."""
    now, stream = [0.0], io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(tqdm.std, "time", lambda: now[0])
    with progress_bar(total=1000, unit=" steps") as bar:
        for part in range(1, 1001):
            now[0] = seconds * part / 1000
            bar.update(1)
    return stream.getvalue()


def test_a_log_gets_at_most_ten_plain_lines_however_long_the_job(monkeypatch):
    lines = written(monkeypatch, 36_000).split("\n")
    assert lines[0] == "10% after 1:00:00, and 9:00:00 to go"
    assert (len(lines), lines[-1]) == (11, "")
    assert "\r" not in "".join(lines)


def test_a_log_gets_nothing_from_a_short_job(monkeypatch):
    assert written(monkeypatch, 20) == ""


def test_a_terminal_gets_the_bar(monkeypatch):
    assert "1000/1000" in written(monkeypatch, 20, terminal=True).split("\r")[-1]

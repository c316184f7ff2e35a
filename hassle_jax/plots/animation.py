"""One episode, as an animated GIF."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D
from PIL import Image

from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.plots import style
from hassle_jax.plots.backdrop import backdrop
from hassle_jax.plots.scene import Scene

LONGEST, FRAMES = 2000, 200  # steps that are shown, and frames that show them
MILLISECONDS, PAUSE = 100, 1500
HERE, THERE = to_rgba(style.SKY, 0.55), to_rgba(style.ORANGE, 0.6)


def typical_episode(scene: Scene) -> range:
    """The one that a quarter of the episodes are longer than."""
    ends = np.flatnonzero(scene.over) + 1
    ends = ends if len(ends) else np.array([len(scene.over)])
    lengths = np.diff(ends, prepend=0)
    i = np.argsort(lengths, kind="stable")[3 * len(ends) // 4]
    return range(ends[i] - lengths[i], ends[i])


def animate(scene: Scene, file: Path) -> None:
    first, *rest = frames(scene, typical_episode(scene))
    # One palette for all is several times faster than one for each, and does not flicker.
    sample = np.concatenate([first, *rest[:: len(rest) // 3 + 1], *rest[-1:]])
    palette = Image.fromarray(sample[::2]).quantize(128)
    images = [
        Image.fromarray(x).quantize(palette=palette, dither=Image.Dither.NONE)
        for x in (first, *rest)
    ]
    durations = [MILLISECONDS] * len(rest) + [PAUSE]
    images[0].save(
        file, save_all=True, append_images=images[1:], duration=durations, loop=0, optimize=False
    )


def frames(scene: Scene, episode: range) -> Iterator[np.ndarray]:
    """u8[height, width, 3]. Only what changes is drawn again."""
    figure, axes = backdrop(scene, tinted=False, dpi=80)
    canvas, record, shown = FigureCanvasAgg(figure), scene.attempts, episode[:LONGEST]
    axes.set_autoscale_on(False)
    light = axes.imshow(
        np.zeros((*scene.hlo.shape, 4)),
        animated=True,
        aspect=axes.get_aspect(),
        interpolation="nearest",
    )
    (trail,) = axes.plot([], [], color="0.15", lw=1.5, animated=True)
    (body,) = axes.plot([], [], "o", mec="black", ms=11, animated=True)
    caption = axes.text(0, 1.015, "", transform=axes.transAxes, family="monospace", animated=True)
    if record:
        handles = [Patch(color=HERE, label="HLO"), Patch(color=THERE, label="subgoal")]
        handles.append(Patch(color="none", label="The agent has its subpolicy's colour."))
        figure.legend(handles=handles, loc="lower left", ncols=3, frameon=False)
    canvas.draw()
    plain = lit = canvas.copy_from_bbox(figure.bbox)
    command = None
    for t in np.unique(np.linspace(shown[0], shown[-1], FRAMES).round().astype(int)):
        text, colour = f"step {t - episode[0] + 1:>4} of {len(episode)}", style.BLUE
        if record:
            hlo, subgoal, subpolicy = (int(x[t]) for x in record[:3])
            aim = {GOAL_HLO: "goal", hlo: "none, searching"}.get(subgoal, subgoal)
            text += f"   HLO {hlo:<4} subpolicy {subpolicy:<3} subgoal {aim}"
            colour = style.COLOURS[subpolicy % len(style.COLOURS)]
            if command != (command := (hlo, subgoal)):
                image = np.zeros((*scene.hlo.shape, 4))
                image[scene.hlo == subgoal], image[scene.hlo == hlo] = THERE, HERE
                light.set_data(image)
                canvas.restore_region(plain)
                axes.draw_artist(light)
                lit = canvas.copy_from_bbox(figure.bbox)
        canvas.restore_region(lit)
        trail.set_data(*scene.path[shown[0] : t + 1].T[::-1])
        body.set(data=scene.path[t, ::-1, None], mfc=colour)
        if scene.heading is not None:
            turn = Affine2D().scale(0.75, 1.2).rotate_deg(-90 * scene.heading[t])
            body.set_marker(MarkerStyle("^", transform=turn))
        caption.set_text(text)
        for artist in trail, body, caption:
            axes.draw_artist(artist)
        yield np.asarray(canvas.buffer_rgba())[..., :3].copy()

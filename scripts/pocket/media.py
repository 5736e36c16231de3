"""Simple pictures and tones, drawn at random for a given label."""

import colorsys
import math
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

HUES = {
    "red": (-12, 8),
    "orange": (24, 39),
    "yellow": (48, 62),
    "green": (95, 150),
    "blue": (200, 245),
    "purple": (268, 302),
}
SHAPES = ("circle", "square", "triangle")
PICTURES = tuple(f"{colour} {shape}" for colour in HUES for shape in SHAPES)
HERTZ = {"low": (60, 500), "high": (750, 6000)}
TONES = tuple(HERTZ)
RATE = 16_000


def picture(rng: Random, label: str, aspect: float | None = None) -> Image.Image:
    colour, shape = label.split()
    aspect = aspect or rng.choice([1, 2 ** rng.uniform(-1, 1)])
    side = log_uniform(rng, 64, 640)
    width, height = round(side * aspect**0.5), round(side / aspect**0.5)
    lightness = rng.choice([1, 1, rng.uniform(0.8, 1), rng.random(), 0])
    tint = rng.choice([0, rng.uniform(0, 0.15)])
    image = Image.new("RGB", (width, height), _rgb(rng.uniform(0, 360), tint, lightness))

    darkest = 0.85 if colour in ("orange", "yellow") else 0.45
    fill = _rgb(rng.uniform(*HUES[colour]), min(1, rng.uniform(0.6, 1.15)), min(1, rng.uniform(darkest, 1.1)))
    radius = rng.uniform(0.14, 0.46) * min(width, height)
    x, y = rng.uniform(radius, width - radius), rng.uniform(radius, height - radius)
    apex = rng.uniform(-0.2, 0.2)
    base = rng.uniform(0.5, 1)
    corners = {
        "circle": [(math.cos(step * math.tau / 90), math.sin(step * math.tau / 90)) for step in range(90)],
        "square": [(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
        "triangle": [(apex, -1), (1, base), (-1, base)],
    }[shape]
    tilt = rng.choice([0, rng.uniform(-0.12, 0.12)])
    cos, sin = radius * math.cos(tilt), radius * math.sin(tilt)
    ImageDraw.Draw(image).polygon([(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in corners], fill=fill)
    return image


def tone(rng: Random, label: str, seconds: float | None = None) -> NDArray[np.float32]:
    time = np.arange(round(RATE * (seconds or log_uniform(rng, 0.3, 5)))) / RATE
    pitch = log_uniform(rng, *HERTZ[label])
    wave = np.zeros_like(time)
    for harmonic in range(1, rng.choice([1, 1, 3, 6]) + 1):
        if pitch * harmonic < RATE / 2:
            wave += np.sin(math.tau * (pitch * harmonic * time + rng.random())) / harmonic ** rng.uniform(1, 2)
    wave *= log_uniform(rng, 0.03, 1) / np.abs(wave).max() * np.exp(-time / time[-1] * rng.choice([0, 0, 2]))
    if rng.random() < 0.3:
        wave *= (time > time[-1] * rng.uniform(0, 0.25)) & (time < time[-1] * rng.uniform(0.75, 1))
    noise = np.random.default_rng(rng.getrandbits(32)).normal(size=len(time))
    return (wave + noise * rng.choice([0, log_uniform(rng, 1e-5, 3e-3)])).astype(np.float32)


def log_uniform(rng: Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _rgb(hue: float, saturation: float, value: float) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue / 360 % 1, saturation, value))

"""Draw the picture and make the sound that the examples and lessons use: python -m scripts.samples"""

import wave
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

FOLDER = Path(__file__).parents[1] / "playground" / "lessons" / "media"
RATE = 16_000


def main() -> None:
    picture = Image.new("RGB", (640, 480), "white")
    ImageDraw.Draw(picture).circle((320, 240), 160, fill=(220, 30, 30))
    picture.save(FOLDER / "red-circle.png", optimize=True)
    with wave.open(str(FOLDER / "high-tone.wav"), "wb") as sound:
        sound.setparams((1, 2, RATE, 0, "NONE", ""))
        sound.writeframes((8000 * np.sin(2 * np.pi * 1600 * np.arange(2 * RATE) / RATE)).astype("<i2").tobytes())


if __name__ == "__main__":
    main()

"""Regions of media, against the tensors that transformers' processors make."""

import numpy as np
import pytest

from playground.checkpoint import load
from playground.prompt import render
from playground.prompt.media import regions
from tests import media

POCKET = load("pocket")


def attachment(part):
    return render(media.asking(part, max_soft_tokens=70), POCKET).attachments[0]


def regions_of(attachment):
    return [region for _, region, _ in regions([attachment])]


@pytest.mark.parametrize(
    "part", [media.picture(), media.picture(900, 10), media.picture(1, 1), media.clip(800), media.clip(70_001)]
)
def test_regions_cover_each_token_once_and_blanking_keeps_the_count(part):
    whole = attachment(part)
    pieces = regions_of(whole)
    assert sorted(token for region in pieces for token in region.tokens) == list(range(whole.count))
    assert len({region.label for region in pieces}) == len(pieces)
    blanked = attachment(whole.blanked(pieces[-1:]))
    assert blanked.count == whole.count and blanked.key != whole.key


def test_a_blanked_region_of_a_picture_is_plain_in_just_its_tokens():
    whole = attachment(media.picture(432, 336))  # Nine by seven tokens, which needs no resizing
    for region in regions_of(whole):
        tensors = attachment(whole.blanked([region])).tensors()
        plain = np.ptp(tensors["pixel_values"][0].reshape(-1, 256, 3), axis=1).max(axis=1) == 0
        across, down = tensors["image_position_ids"][0][plain].T // 3
        assert sorted(set((down * 9 + across)[across >= 0])) == region.tokens


def test_a_blanked_stretch_of_a_clip_is_silent_in_just_its_tokens():
    whole = attachment(media.clip(64_000))
    region = regions_of(whole)[2]
    frames = attachment(whole.blanked([region])).tensors()["input_features"][0]
    silent = np.flatnonzero(np.ptp(frames, axis=1) == 0)
    assert (sorted(set(silent // 4)), region.label) == (region.tokens, "1–1.48 s")

"""Every limit on input, each set above real use."""

from typing import NamedTuple

from playground.errors import LimitError

MAX_TOKENS = 2_000_000
MAX_CHARACTERS = 16_000_000
MAX_MESSAGES = 10_000
MAX_TOOLS = 2_000
MAX_NESTING = 64
MAX_CODE_NESTING = 200  # Branches and loops in pasted Python. Each `elif` is one level deeper.
MAX_FILE_BYTES = 500_000_000
MAX_FRAME_PIXELS = 36_000_000
MAX_VIDEO_FRAMES = 1_000_000
MAX_SAMPLED_FRAMES = 256
MAX_LINK_CHARACTERS = 1_000_000
MAX_LINK_LIST_BYTES = 10_000_000
MAX_LISTED_LINKS = 2_000
LINK_MEDIA_BYTES = 24_000
MAX_TEMPLATE_CHARACTERS = 200_000
TEMPLATE_SECONDS = 20
TEMPLATE_BYTES = 1_000_000_000
TOOL_SECONDS = 30
SCHEMA_SECONDS = 1
SCHEMA_BYTES = 500_000_000
MAX_PARTS = 20_000  # The sentences and other parts of a prompt that Why ranks
MAX_RUNS = 200_000  # Of one experiment
MAX_PAGE_RUNS = 5_000
MAX_SAMPLES = 1_000
MAX_VARIANTS = 32
MAX_EXPECTATION_CHARACTERS = 10_000
MAX_PATTERN_REPEATS = 100_000
PATTERN_SECONDS = 1
VISITOR_ROUNDS = 8
VISITOR_RUNS = 24
VISITOR_MEASURED_PARTS = 16
VISITOR_HEAVY_REQUESTS = 3  # Uploads, previews and large requests that are handled at once
VISITOR_ROWS = 500  # Of a dataset or a log that is checked
VISITOR_CALLS_A_MINUTE = 600  # Of the endpoints, by all visitors together
VISITOR_BYTES_A_MINUTE = 300_000_000  # Likewise
CALLS_AT_ONCE = 3  # Of the endpoints that run the model, and as many of the others
JOBS_BYTES = 150_000_000  # All that waiting and running jobs may hold, before a visitor's is refused
UNFOLLOWED_JOB_SECONDS = 30
LISTED_ROWS = 20_000  # Of a file that is open in the page
MENDED_BYTES = 200_000_000  # A mended set that the page downloads
MAX_RECORDS_TO_RESPONSE = 1_000  # How far on in a log a response is sought by its request's ID
MAX_STEP_BYTES = 100_000_000  # A request and its response, for them to be recorded
MAX_STEPS = 10_000  # In the list of traffic
STEPS_BYTES = 150_000_000  # The compressed steps that can still be opened
UNCHECKED_STEPS_BYTES = 100_000_000  # The compressed steps that wait to be checked


class MediaLimits(NamedTuple):
    """The most that one file may hold once it is decoded. `samples` are one channel's, at the file's own rate."""

    pixels: int
    seconds: int
    samples: int
    video_pixels: int  # Of all the frames together, which may all have to be decoded


MEDIA_LIMITS = MediaLimits(pixels=250_000_000, seconds=3_600, samples=3_600 * 192_000, video_pixels=2 * 10**12)
VISITOR_MEDIA_LIMITS = MediaLimits(pixels=70_000_000, seconds=900, samples=900 * 48_000, video_pixels=2 * 10**10)


def refuse_above(amount: float, limit: float, what: str) -> None:
    """Raise a LimitError that names `what` there is too much of, if `amount` is above `limit`."""
    if amount > limit:
        raise LimitError(f"Too many {what}: {amount:,.0f}, and the limit is {limit:,.0f}.")


def megabytes(size: int) -> str:
    """A limit in bytes as people read it, such as "500 MB"."""
    return f"{size / 1e6:,.0f} MB"

import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageCms

from capsule.encoders.catalog import resolve
from capsule.encoders.decode import decode, resize_and_crop
from capsule.encoders.picture import PICTURE_SUFFIXES, VIDEO_SUFFIXES, thumbnails
from capsule.errors import InputError, PinError
from tests.encoders.support import picture

UPRIGHT_SIZES = {
    "10bit-alpha.heif": (29, 100),
    "alpha.webp": (200, 150),
    "cmyk.jpg": (100, 100),
    "grey-16bit-narrow-range.tif": (64, 64),
    "grey-16bit.png": (32, 32),
    "icc-profile-srgb.jpg": (300, 225),
    "iphone-rotated.heic": (3024, 4032),
    **{f"orientation-{n}.jpg": (1800, 1200) for n in (1, 3, 6, 8)},
    "palette-transparency.png": (162, 150),
    "progressive.jpg": (256, 160),
    "rotated-mirrored.avif": (640, 427),
    "scanner-bilevel.tif": (2548, 3296),
    "stereo-camera.mpo": (640, 480),
    "video-h264.mp4": (1280, 720),
    "video-rotated-hevc-10bit.mp4": (1080, 1920),
}
SCENE = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)


def thumbnail(path):
    return thumbnails([picture(path)])[picture(path)]


def pixels(path, seconds=None):
    return np.asarray(decode(picture(path, seconds)).image).astype(int)


def saved(path, image, **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return path


def test_every_camera_file_is_listed(camera):
    assert {path.name for path in camera.iterdir()} == UPRIGHT_SIZES.keys()
    assert {path.suffix for path in camera.iterdir()} <= PICTURE_SUFFIXES | VIDEO_SUFFIXES


@pytest.mark.parametrize("name", UPRIGHT_SIZES)
def test_a_camera_file_is_upright_rgb_and_not_blank(camera, name):
    image = decode(picture(camera / name, 0.1 if name.endswith(".mp4") else None)).image
    assert (image.mode, image.size) == ("RGB", UPRIGHT_SIZES[name])
    assert np.asarray(image.convert("L")).std() > 10


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_exif_orientation_gives_the_same_scene(camera, orientation):
    upright = pixels(camera / "orientation-1.jpg")
    assert np.abs(pixels(camera / f"orientation-{orientation}.jpg") - upright).mean() < 5
    assert np.abs(upright[::-1, ::-1] - upright).mean() > 30


def test_heic_is_turned_once_so_the_arrow_points_up(camera):
    ink = np.asarray(decode(picture(camera / "iphone-rotated.heic")).image.convert("L").reduce(8)) < 70
    rows = np.flatnonzero(ink.any(axis=1))
    widths = [np.ptp(np.flatnonzero(band.any(axis=0))) for band in np.array_split(ink[rows], 10)]
    assert widths[0] < widths[-1] < max(widths[:6])  # The tip, the shaft's foot, the head.


@pytest.mark.parametrize("suffix", [".PNG", ".tif", ".webp"])
@pytest.mark.parametrize(
    ("orientation", "stored"), [(2, np.fliplr(SCENE)), (5, SCENE.swapaxes(0, 1)), (6, np.rot90(SCENE))]
)
def test_orientation_is_exact_in_lossless_formats(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert np.array_equal(pixels(saved(tmp_path / f"a{suffix}", stored, exif=exif, lossless=True)), SCENE)


def test_a_malformed_exif_tag_does_not_stop_the_turn(tmp_path):
    orientation, resolution_as_text = (0x0112, 3, 1, b"\6\0\0\0"), (0x011A, 2, 4, b"abc\0")
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in (orientation, resolution_as_text))
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4)
    assert np.array_equal(pixels(saved(tmp_path / "a.png", np.rot90(SCENE), exif=exif)), SCENE)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("grey", [SCENE[..., 0], SCENE[..., 0] // 32], ids=["bright", "dark"])
def test_sixteen_bit_grey_equals_its_eight_bit_original(tmp_path, suffix, grey):
    path = saved(tmp_path / f"a{suffix}", grey.astype(np.uint16) * 257)
    assert np.array_equal(pixels(path), np.dstack([grey] * 3))


def test_a_narrow_range_is_stretched_aloud(camera):
    image, note, _ = decode(picture(camera / "grey-16bit-narrow-range.tif"))
    assert image.getextrema()[0] == (0, 255)
    assert "291 to 694" in note


def test_colour_under_transparent_pixels_does_not_reach_the_model(tmp_path):
    alpha = np.where(SCENE[..., :1] > 128, 255, 0).astype(np.uint8)
    assert np.array_equal(
        pixels(saved(tmp_path / "a.png", np.dstack([SCENE, alpha]))), np.where(alpha, SCENE, 255)
    )


@pytest.mark.parametrize("name", ["alpha.webp", "palette-transparency.png"])
def test_real_transparency_becomes_white(camera, name):
    hidden = np.asarray(Image.open(camera / name).convert("RGBA"))[..., 3] == 0
    assert hidden.any()
    assert (pixels(camera / name)[hidden] == 255).all()


def test_cmyk_is_not_inverted(camera):
    found = pixels(camera / "cmyk.jpg")
    # A red mark in the corner of a black ground. Inverted, they would be cyan and white.
    assert (found[2, 2] > 127).tolist() == [True, False, False]
    assert not (found[90, 90] > 127).any()


def test_a_wide_gamut_profile_is_applied_and_an_srgb_one_changes_nothing(camera, photos, tmp_path):
    display_p3 = Image.open(camera / "iphone-rotated.heic").info["icc_profile"]
    clean = Image.open(photos[0])
    wide = ImageCms.profileToProfile(clean, ImageCms.createProfile("sRGB"), io.BytesIO(display_p3))
    assert np.abs(np.asarray(wide).astype(int) - clean).mean() > 1
    assert np.abs(pixels(saved(tmp_path / "p3.png", wide, icc_profile=display_p3)) - clean).mean() < 0.5
    assert np.array_equal(
        pixels(camera / "icc-profile-srgb.jpg"), Image.open(camera / "icc-profile-srgb.jpg")
    )


def test_a_damaged_profile_is_ignored_aloud(camera, tmp_path):
    whole = Image.open(camera / "iphone-rotated.heic").info["icc_profile"]
    for profile in (b"not a profile", whole[:200], whole[:16] + b"\xff" * 4 + whole[20:]):
        decoded = decode(picture(saved(tmp_path / "a.png", SCENE, icc_profile=profile)))
        assert np.array_equal(decoded.image, SCENE) and "profile is damaged" in decoded.note


def test_heif_colours_stated_without_a_profile_are_applied(camera, tmp_path):
    orange = Image.new("RGB", (64, 64), (200, 110, 60))
    tags = {
        "color_primaries": 12,
        "transfer_characteristics": 13,
        "matrix_coefficients": 6,
        "full_range_flag": 1,
    }
    tagged = saved(tmp_path / "a.heic", orange, quality=-1, chroma=444, save_nclx_profile=True, **tags)
    profile = Image.open(camera / "iphone-rotated.heic").info["icc_profile"]
    expected = pixels(saved(tmp_path / "a.png", orange, icc_profile=profile))
    assert np.abs(pixels(tagged) - expected).max() <= 3 < np.abs(expected - orange).max()


def test_further_pages_are_left_out_aloud(tmp_path):
    path = saved(tmp_path / "a.tif", SCENE, save_all=True, append_images=[Image.new("RGB", (8, 8))])
    assert "first of its 2 frames" in decode(picture(path)).note


def test_a_thin_strip_is_not_enlarged_whole(tmp_path):
    strip = Image.new("RGB", (2_000_000, 1), (9, 8, 7))
    assert (resize_and_crop(strip, resolve("dino", tmp_path).preprocessing) == (9, 8, 7)).all()


def test_a_thumbnail_is_small_upright_and_bare(camera):
    small = Image.open(io.BytesIO(thumbnail(camera / "orientation-6.jpg")))
    assert (small.format, small.size) == ("JPEG", (256, 171))
    for name in ("orientation-6.jpg", "icc-profile-srgb.jpg", "progressive.jpg"):
        assert [marker for marker, _ in Image.open(io.BytesIO(thumbnail(camera / name))).applist] == ["APP0"]


def write_clip(path, codec="libx264", aspect=1):
    """Three seconds at ten frames a second. Frame n has the grey 8 n, with a white top left corner."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=10, width=64, height=48, options={"g": "8", "bf": "2"})
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        for n in range(30):
            frame = np.full((48, 64, 3), 8 * n, np.uint8)
            frame[:16, :16] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec"), [("a.MP4", "libx264"), ("a.mkv", "libx264"), ("a.webm", "libvpx-vp9")]
)
def test_a_frame_is_the_one_on_screen_at_that_time(tmp_path, name, codec):
    clip = write_clip(tmp_path / name, codec)
    for seconds, n in [(0, 0), (0.3, 3), (0.79, 7), (0.8, 8), (1.55, 15), (2.99, 29)]:
        assert round(pixels(clip, seconds)[32:, 32:].mean() / 8) == n
    with pytest.raises(InputError, match="ends at 3 s"):
        pixels(clip, 3.0)


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [((0, 1, -1, 0), lambda a: np.rot90(a, -1)), ((0, -1, 1, 0), np.rot90), ((-1, 0, 0, 1), np.fliplr)],
    ids=["clockwise", "anticlockwise", "mirrored"],
)
def test_a_frame_follows_the_display_matrix(tmp_path, matrix, expected):
    plain = write_clip(tmp_path / "a.mp4")
    data = bytearray(plain.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    (tmp_path / "turned.mp4").write_bytes(data)
    assert np.array_equal(pixels(tmp_path / "turned.mp4", 1), expected(pixels(plain, 1)))


def test_a_frames_pixels_are_made_square(tmp_path):
    assert pixels(write_clip(tmp_path / "a.mp4", aspect=2), 0).shape == (48, 128, 3)


def test_an_hdr_frame_is_tone_mapped_without_burning_out(camera):
    path = camera / "video-rotated-hevc-10bit.mp4"
    with av.open(path) as container:
        as_stored = np.rot90(next(container.decode(video=0)).to_ndarray(format="rgb24"), -1)
    found = pixels(path, 0)
    assert 2 < np.abs(found - as_stored).mean() < 30
    assert (found == 255).mean() < 0.01


def test_a_changed_video_is_refused(tmp_path):
    frame = picture(write_clip(tmp_path / "a.mp4"), 1)
    write_clip(tmp_path / "a.mp4", aspect=2)
    with pytest.raises(PinError, match=frame.file.pin.sha256):
        decode(frame)

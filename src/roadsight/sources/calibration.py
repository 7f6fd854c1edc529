"""Coming by each frame's rig: from the files that a user names, or from where a data set keeps it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from roadsight.errors import InputError
from roadsight.rig import Rig

_GREY_FOLDERS = {"image_0", "image_00"}  # KITTI's cameras 0 and 1
_COMMON_NAMES = ("rig.yaml", "calib.txt", "K.txt")


@dataclass(frozen=True)
class Calibration:
    paths: tuple[Path, ...] = ()  # one file or two, or a folder with one a frame
    unit: str | None = None
    lens: str | None = None
    size: tuple[int, int] | None = None  # of the images that it was made for
    corrected: bool = True  # whether to keep the rig's disparity correction

    def rig_for(self, left: Path) -> Rig:
        """The rig of a left image or a video."""
        grey_pair = bool(_GREY_FOLDERS & set(left.absolute().parts[-3:-1]))
        return _load(self, self.files_for(left), grey_pair)

    def files_for(self, left: Path) -> tuple[Path, ...]:
        if self.paths and not self.paths[0].is_dir():
            return self.paths
        left = left.absolute()
        home, root, above = left.parent, left.parent.parent, left.parent.parent.parent
        if not self.paths and (root / "sensor.yaml").is_file():
            return root / "sensor.yaml", above / "cam1" / "sensor.yaml"
        own_names = (f"{left.stem}.txt", f"{left.stem.split('_')[0]}.txt")
        places = [
            folder / name for folder in self.paths or (root / "calib", root / "calib_cam_to_cam") for name in own_names
        ]
        places += [folder / name for folder in self.paths or (home, root) for name in _COMMON_NAMES]
        if not self.paths and root.name.startswith("image_0"):  # KITTI's tracking and raw layouts
            places += [
                above / "calib" / f"{home.name}.txt",
                *(up / "calib_cam_to_cam.txt" for up in (above, above.parent)),
            ]
        if found := next((place for place in places if place.is_file()), None):
            return (found,)
        raise InputError(f"{left}: no calibration was found for it. Give one with --calib")


@lru_cache(maxsize=8)
def _cached_rig(calibration: Calibration, paths: tuple[Path, ...], grey_pair: bool, changed: tuple[int, ...]) -> Rig:
    rig = Rig.load(*paths, unit=calibration.unit, lens=calibration.lens, grey_pair=grey_pair)
    rig = rig.made_for(calibration.size) if calibration.size else rig
    return rig if calibration.corrected else rig.uncorrected()


def _load(calibration: Calibration, paths: tuple[Path, ...], grey_pair: bool) -> Rig:
    changed = tuple(path.stat().st_ctime_ns for path in paths if path.exists())
    return _cached_rig(calibration, paths, grey_pair, changed)

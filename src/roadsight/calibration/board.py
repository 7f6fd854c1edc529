"""Chessboards and ChArUco boards: where their corners are, finding them in an image, and printing one."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from roadsight.errors import InputError
from roadsight.sources.images import grey, resized

PAPERS_MM = {
    "a4": (297, 210),
    "a3": (420, 297),
    "a2": (594, 420),
    "a1": (841, 594),
    "a0": (1189, 841),
    "letter": (279.4, 215.9),
}
_SEARCH_PIXELS = 1_000_000
_LEAST_CORNERS = 8
_PRINT_PX_PER_MM = 10
_MARGIN_MM = 12


@dataclass(frozen=True)
class Board:
    """`columns` and `rows` count inner corners on a chessboard, and squares on a ChArUco board, as in OpenCV."""

    columns: int
    rows: int
    square_m: float
    dictionary: str | None = None  # of a ChArUco board's markers, such as "5x5_100"
    marker_share: float = 0.75  # of a square

    def __post_init__(self) -> None:
        if not (3 <= min(self._corners) <= max(self._corners) <= 50 and 0.002 <= self.square_m <= 2):
            raise InputError("a board has 3 to 50 inner corners each way, and squares of 2 mm to 2 m")
        if not 0.2 < self.marker_share < 1:
            raise InputError("a marker must be smaller than its square")
        if self.dictionary and len(self._charuco().getIds()) > len(self._charuco().getDictionary().bytesList):
            raise InputError(f"the dictionary {self.dictionary} has too few markers for this board")

    @property
    def points(self) -> np.ndarray:
        """The inner corners (N, 3), row by row."""
        y, x = np.indices(self._corners[::-1]).reshape(2, -1)
        return self.square_m * np.column_stack([x, y, 0 * x])

    def find(self, image: np.ndarray) -> np.ndarray:
        """The pixels (N, 2) of `points`, with NaN for those that were not found."""
        found, image = np.full((len(self.points), 2), np.nan), grey(image)
        if self.dictionary:
            detections = [cv2.aruco.CharucoDetector(self._charuco(old)).detectBoard(image)[:2] for old in (False, True)]
            corners, ids = max(detections, key=lambda detection: 0 if detection[1] is None else len(detection[1]))
            if (
                ids is not None
                and len(ids) >= _LEAST_CORNERS
                and np.ptp(self.points[ids.ravel(), :2], axis=0).min() > 0
            ):
                found[ids.ravel()] = _sharpened(image, corners.reshape(-1, 2), 0.09)
            return found
        scale = min(1.0, (_SEARCH_PIXELS / image.size) ** 0.5)
        small = resized(image, (round(scale * image.shape[1]), round(scale * image.shape[0])))
        whole, corners = cv2.findChessboardCorners(
            small, self._corners, flags=cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_FAST_CHECK
        )
        if not whole:
            whole, corners = cv2.findChessboardCornersSB(small, self._corners, flags=cv2.CALIB_CB_EXHAUSTIVE)
        return _sharpened(image, (corners.reshape(-1, 2) + 0.5) / scale - 0.5, 0.3) if whole else found

    def ordered_like(self, corners: np.ndarray, other: np.ndarray) -> np.ndarray:
        """A chessboard can be read from either end. This is the reading that runs the way that `other` does."""
        if self.dictionary or np.isnan(corners).any() or np.isnan(other).any():
            return corners
        grid = corners.reshape(self.rows, self.columns, 2)
        turns = [np.rot90(grid, turn).reshape(-1, 2) for turn in range(0, 4, 1 if self.rows == self.columns else 2)]
        return max(turns, key=lambda turned: np.sum((turned - turned.mean(0)) * (other - other.mean(0))))

    def printed(self, paper: str, file_format: str = "PDF") -> bytes:
        """A page on which the board has its true size, with a ruler to check that by."""
        squares, square_mm = np.add(self._corners, 1), 1000 * self.square_m
        if paper not in PAPERS_MM:
            raise InputError(f"the paper must be one of {', '.join(PAPERS_MM)}")
        page_mm = np.array(PAPERS_MM[paper][:: 1 if squares[0] >= squares[1] else -1])
        if square_mm > (largest := ((page_mm - 2 * _MARGIN_MM - (0, 8)) / squares).min()):
            raise InputError(
                f"the board does not fit on {paper}. Take larger --paper, or squares of at most {int(largest)}mm"
            )
        side = round(square_mm * _PRINT_PX_PER_MM)
        per_mm = side / square_mm  # so that a square is a whole number of pixels
        pattern = (
            np.kron(np.indices(squares[::-1].tolist()).sum(0) % 2, np.ones((side, side), np.uint8)).astype(np.uint8)
            * 255
        )
        if self.dictionary:
            pattern = self._charuco().generateImage(tuple((side * squares).tolist()), marginSize=0)
        page = Image.new("1", tuple(np.rint(page_mm * per_mm).astype(int).tolist()), 1)
        page.paste(
            Image.fromarray(pattern > 127),
            ((page.width - pattern.shape[1]) // 2, (page.height - pattern.shape[0]) // 2 - 30),
        )
        pen, left, base = ImageDraw.Draw(page), _MARGIN_MM * per_mm, page.height - 8 * per_mm
        pen.rectangle((left, base - 4, left + 100 * per_mm - 1, base + 4), 0)
        options = f"--board {self.columns}x{self.rows} --square {square_mm:g}mm" + (
            f" --charuco {self.dictionary}" if self.dictionary else ""
        )
        pen.text(
            (left, base - 10),
            f"Print at 100%: this bar is 100 mm.   {options}",
            0,
            ImageFont.load_default(28),
            anchor="ls",
        )
        page.save(file := io.BytesIO(), file_format, dpi=(25.4 * per_mm,) * 2)
        return file.getvalue()

    @property
    def _corners(self) -> tuple[int, int]:
        return (self.columns - 1, self.rows - 1) if self.dictionary else (self.columns, self.rows)

    def _charuco(self, old_pattern: bool = False) -> cv2.aruco.CharucoBoard:
        """Before OpenCV 4.6, a board with an even number of rows began with the other colour."""
        name = f"DICT_{str(self.dictionary).upper().removeprefix('DICT_')}"
        if not hasattr(cv2.aruco, name):
            raise InputError(f"{self.dictionary!r} is no ArUco dictionary. They have names such as 4x4_50 and 5x5_100")
        markers = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))
        board = cv2.aruco.CharucoBoard((self.columns, self.rows), 1.0, self.marker_share, markers)
        board.setLegacyPattern(old_pattern)
        return board


def _sharpened(image: np.ndarray, corners: np.ndarray, share: float) -> np.ndarray:
    """Corners to a fraction of a pixel, each from a window that reaches this share of the way to the next."""
    spacing = np.sort(np.linalg.norm(corners[:, None] - corners, axis=2), axis=1)[:, 1]
    stop = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 40, 0.005)
    reaches = np.clip(share * spacing, 2, 20).astype(int).tolist()
    starts = np.clip(corners, 0, np.subtract(image.shape[::-1], 1)).astype(np.float32).reshape(-1, 1, 1, 2)
    return np.array(
        [
            cv2.cornerSubPix(image, start, (r, r), (-1, -1), stop).ravel()
            for start, r in zip(starts, reaches, strict=True)
        ],
        float,
    )

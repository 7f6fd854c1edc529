"""The matcher, the detector and the segmenter that a pipeline's settings name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from roadsight.errors import InputError
from roadsight.perception.detector import Detector
from roadsight.perception.edges import EdgeMatcher
from roadsight.perception.finders import ClusterFinder, CompactFinder, Finder, PaperFinder
from roadsight.perception.matching import Matcher
from roadsight.perception.sgbm import SemiGlobalMatcher
from roadsight.perception.volume import LearnedMatcher
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import BUILTIN, ModelFile, model_path

if TYPE_CHECKING:
    from roadsight.perception.plugins.yolo import Segmenter

_WEIGHTLESS: dict[str, Callable[[], Matcher]] = {"sgbm": SemiGlobalMatcher, "edges": EdgeMatcher}


@dataclass(frozen=True)
class Parts:
    matcher: Matcher
    finder: Finder
    segmenter: Segmenter | None
    engines: tuple[Engine, ...]

    @classmethod
    def load(
        cls,
        model: str | Path | Engine | None,
        stereo: str | Path,
        segmenter: str | Path | None = None,
        runtime: str | None = None,
        exact: bool = False,
        device: str = "auto",
    ) -> Parts:
        engines = [model] if isinstance(model, Engine) else []

        @cache
        def engine(source: str | Path, foreign: bool = False) -> Engine:
            if foreign:
                from roadsight.runtime.foreign import ForeignModel  # ONNX takes a while to import

            engines.append(Engine(ForeignModel(source) if foreign else ModelFile(Path(source)), runtime, exact, device))
            return engines[-1]

        own = yolo = None
        finder: Finder = ClusterFinder()
        if model not in (None, "none"):
            own = model if isinstance(model, Engine) else engine(model_path(model))
            if own.model.architecture == "ddstereo":  # it has no matcher, so depth and free space need another
                finder, own = PaperFinder(own), None
            else:
                finder = CompactFinder(Detector(own))

        if stereo == "builtin":
            matcher: Matcher = LearnedMatcher(own or engine(BUILTIN))
        elif stereo in _WEIGHTLESS:
            matcher = _WEIGHTLESS[str(stereo)]()
        elif Path(stereo).suffix or Path(stereo).exists() or str(stereo).startswith("hf:"):
            from roadsight.perception.plugins.stereo import PluginMatcher

            matcher = PluginMatcher(engine(stereo, foreign=True))
        else:
            raise InputError(
                f"the matcher must be builtin, sgbm, edges, an ONNX file or hf:OWNER/NAME/FILE, not {stereo!r}"
            )

        if segmenter:
            from roadsight.perception.plugins.yolo import Segmenter

            yolo = Segmenter(engine(segmenter, foreign=True))
        if not engines and device not in ("auto", "cpu"):
            raise InputError(f"with no network to run, the device {device} would not be used. Leave --device out")
        return cls(matcher, finder, yolo, tuple(engines))

"""ROS 1 bags, ROS 2 bags and MCAP files, read without a ROS install."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from roadsight.errors import InputError, about
from roadsight.rig import Rig
from roadsight.rig.formats.ros import rig_of
from roadsight.sources.bags.messages import camera_info, image_of, stamp_ns
from roadsight.sources.bags.storage import Bag
from roadsight.sources.bags.topics import choose_images, info_topic, is_rectified
from roadsight.sources.frame import Failure, Source, StereoFrame
from roadsight.sources.timing import paired_by_time, skew_message

_MOST_BEFORE_A_PAIR = 100


def open_bag(path: Path, topics: Sequence[str], rig: Rig | None, needs_rig: bool, skew_ns: int) -> Source:
    """Without a `rig`, the bag's CameraInfo gives it."""
    bag = Bag(path)
    with about(path):
        left, right = choose_images(bag.topics, topics)
        if rig is None and needs_rig:
            rig = _rig(bag, left, right)

    def frames() -> Iterator[StereoFrame | Failure]:
        views = ((int(topic == right), stamp_ns(message), message) for topic, message in bag.messages((left, right)))
        count, lone = 0, []
        for first, second, apart in paired_by_time(views, skew_ns):
            if first is None or second is None:
                lone.append(apart)
                if not count and len(lone) > _MOST_BEFORE_A_PAIR:
                    break
                continue
            # A recording starts and stops between two views, so only lone views between pairs are lost frames.
            for number in range(count, count + len(lone)) if count else ():
                yield Failure(
                    f"{number:06d}", f"{path}: one view has no partner within {skew_ns / 1e6:g} ms (--max-skew)"
                )
                count += 1
            lone.clear()
            yield _frame(f"{count:06d}", first, second, rig, path)
            count += 1
        if not count and (gaps := [apart for apart in lone if apart]):
            raise InputError(f"{path}: {skew_message(sorted(gaps)[len(gaps) // 2])}")
        if bag.cut_off or len(lone) > 1:
            yield Failure(f"{count:06d}", f"{path}: {'the bag is cut off' if bag.cut_off else 'one camera stops'} here")

    return Source(frames(), bag.counts.get(left), sequence=True)


def _frame(name: str, left: Any, right: Any, rig: Rig | None, path: Path) -> StereoFrame | Failure:
    try:
        return StereoFrame(name, image_of(left), image_of(right), rig, stamp_ns(left), left.header.frame_id)
    except InputError as error:
        return Failure(name, f"{path}: {error}")


def _rig(bag: Bag, left: str, right: str) -> Rig:
    wanted, found = [info_topic(bag.topics, topic) for topic in (left, right)], {}
    for topic, message in bag.messages(wanted):
        found[topic] = camera_info(message)
        if len(found) == 2:
            return rig_of(found[wanted[0]], found[wanted[1]], is_rectified(left))
    raise InputError(f"there is no CameraInfo on both {wanted[0]} and {wanted[1]}. Give a calibration with --calib")

"""Cameras, boxes, the road plane and clouds, in the rectified left camera's frame: x right, y down, z forward."""

from roadsight.geometry.boxes import Box, Boxes
from roadsight.geometry.camera import Camera
from roadsight.geometry.cloud import Cloud
from roadsight.geometry.road import Road

__all__ = ["Box", "Boxes", "Camera", "Cloud", "Road"]

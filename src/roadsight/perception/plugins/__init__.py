"""Stereo and segmentation models that users bring as ONNX files."""

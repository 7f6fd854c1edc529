"""One small interface over OpenVINO and ONNX Runtime."""

import os

# Both libraries report usage by default, and OpenVINO does so on import. They are imported only below this package.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

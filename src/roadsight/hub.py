"""Files from the Hugging Face Hub, which are fetched only when a user names one."""

import os
from pathlib import Path

from roadsight.errors import InputError


def download(repository: str, name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # it is read on import
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, name))
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"{repository}/{name} could not be fetched from huggingface.co ({cause})") from None

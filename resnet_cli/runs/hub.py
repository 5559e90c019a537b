"""Files on the Hugging Face Hub, named hf://OWNER/NAME[@REVISION][/FILE]."""

import logging
from pathlib import Path
from typing import NamedTuple

from resnet_cli.errors import ResnetError, require

logger = logging.getLogger(__name__)

HUB = "hf://"
WEIGHTS_FILE = "model.safetensors"


class HubFile(NamedTuple):
    """Its fields are the arguments of the Hub's client."""

    repo_id: str
    filename: str
    revision: str | None

    @staticmethod
    def of_weights(source: str) -> "HubFile":
        owner, name, file = [*source.removeprefix(HUB).split("/", 2), "", ""][:3]
        name, _, revision = name.partition("@")
        file = file or WEIGHTS_FILE
        if not (owner and name and file.endswith(".safetensors")):
            raise ResnetError(f"{source} is neither hf://OWNER/NAME nor hf://OWNER/NAME/FILE.safetensors.")
        return HubFile(f"{owner}/{name}", file, revision or None)

    def fetch(self) -> Path:
        """From the Hub's local cache if it is there."""
        hub = require("huggingface_hub", extra="pretrained")
        try:
            if isinstance(cached := hub.try_to_load_from_cache(**self._asdict()), str):
                return Path(cached)
            logger.info("Downloading %s from %s%s", self.filename, HUB, self.repo_id)
            return Path(hub.hf_hub_download(**self._asdict()))
        except Exception as problem:  # the Hub's client and its HTTP library raise many kinds
            # The client reports any failure to reach a file as a miss in its cache.
            is_wrapped = isinstance(problem, FileNotFoundError) and problem.__cause__
            reason = " ".join(str(problem.__cause__ if is_wrapped else problem).split())
            raise ResnetError(
                f"Cannot download {self.filename} from {HUB}{self.repo_id}: {reason}\n"
                f"Check the name and the connection, or get {WEIGHTS_FILE} and config.json another way, "
                f"put them in one folder, and give the path of {WEIGHTS_FILE}."
            ) from problem

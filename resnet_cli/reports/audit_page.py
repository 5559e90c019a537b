"""The findings of `data audit` as a page of pictures."""

import logging
import os
from pathlib import Path

from resnet_cli.prediction.audit import Findings
from resnet_cli.reports.pages import Page

logger = logging.getLogger(__name__)

MOST_PICTURES = 60  # of each kind


class AuditPage(Page):
    def __init__(self, out: Path) -> None:
        super().__init__("audit.html", "data audit", out, default=out)

    def show(self, found: Findings) -> Path:
        """Files go by their last names, since the page may be passed on."""
        logger.info("The page shows photos from %s", found.data.path)
        name = found.data.path.absolute().name
        return self.write(found=found, name=name, last_name=os.path.basename, most=MOST_PICTURES)

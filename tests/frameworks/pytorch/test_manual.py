"""The examples on the manual's pages about PyTorch give what the pages show."""

import pytest

from tests.manual import NEED_PYTORCH, follow


@pytest.mark.usefixtures("git")
@pytest.mark.parametrize("page", NEED_PYTORCH, ids=lambda page: page.name)
def test_examples(page, cli, write):
    follow(page, cli, write)

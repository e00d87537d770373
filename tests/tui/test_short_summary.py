"""The Summary at 80 by 24, where a verdict and its action may not both fit."""

import pytest

from tests.support.command_line import manifest
from tests.support.explorer import files, use
from tests.support.replicated import stateful_set


def summary(user):
    return " ".join(" ".join(each[41:78] for each in user.lines[13:-2]).split())


@pytest.fixture
def app(tmp_path):
    return files(manifest(tmp_path / "db.yaml", stateful_set(3, claim={})))


def test_the_verdict_and_the_whole_action_show(app):
    async def script(user):
        assert "~ Lucky." in summary(user)
        assert "Require an even spread over zones" in summary(user)
        assert "only for a new deployment" in summary(user)

    use(app, script, (80, 24))


def test_what_does_not_fit_is_scrolled_to(app):
    async def script(user):
        assert "~ Lucky." in user.screen
        assert "deployment" not in user.screen
        user.explorer.query_one("SummaryPanel").focus()
        await user.press("down", "down", "down")
        assert "deployment" in user.screen
        await user.press("up", "up", "up")
        assert "~ Lucky." in user.screen

    use(app, script, (80, 21))

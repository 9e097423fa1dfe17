"""What the overview asks of the owner: whatever has stopped working, and the next step in setting up."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from regulars.campaigns.definitions import all_campaigns
from regulars.connectors.connections import connected
from regulars.connectors.kinds import find_kind
from regulars.messages import Message, Setting
from regulars.report.contents import Contents
from regulars.store.database.marketing.campaigns import CampaignStates
from regulars.store.database.storefront.experiments import Experiments
from regulars.store.database.storefront.journal import Journal
from regulars.store.folder import ShopFolder
from regulars.web.dashboard.rendering import link


class Step(NamedTuple):
    text: str
    button: str
    path: str


def troubles(folder: ShopFolder) -> list[Step]:
    found = []
    for name, connection in connected(folder).items():
        # The other notes only inform.
        asking = [note for note in connection.notes if any(isinstance(p, Setting) for p in note.parts)]
        for problem in filter(None, [connection.error, *asking]):
            text = Message(f"{find_kind(name).title}: ", problem)
            found.append(Step(text, "See the connection", "/data/connections"))
    return [*found, *_halted_campaigns(folder)]


def _halted_campaigns(folder: ShopFolder) -> Iterator[Step]:
    """One for each reason, since old orders or a failed sync halt them all."""
    campaigns, halted = all_campaigns(folder.manifest), defaultdict(list)
    for key, state in CampaignStates(folder.manifest).all().items():
        if state.is_on and key in campaigns and (reason := state.waiting or state.problem):
            halted[bool(state.waiting), reason].append(key)
    for (is_waiting, reason), keys in halted.items():
        if keys[1:]:
            text = f"{len(keys)} campaigns {'wait for your yes' if is_waiting else 'cannot run'}. {reason}"
            yield Step(Message(text), "See the campaigns", "/campaigns")
        else:
            text = (
                f"{campaigns[keys[0]].name} {'waits for your yes' if is_waiting else 'cannot run'}. {reason}"
            )
            yield Step(Message(text), "See the campaign", link("/campaign", campaign=keys[0]))


def next_step(folder: ShopFolder, contents: Contents) -> Step | None:
    """The first that is still to do, and that this shop can do."""
    if contents.status["made_up"]:
        return Step(
            "When you have looked around, remove the demo and bring your orders.", "Go to Data", "/data"
        )
    has_begun = any(state.switched_at for state in CampaignStates(folder.manifest).all().values())
    if contents.status["customers"] and not has_begun:
        has_mailer = any(not find_kind(name).sync for name in connected(folder))
        if not has_mailer and contents.portraits["email"].count():
            return Step("Connect your mailing tool, for campaigns to use.", "Connect it", "/data/connections")
        return Step("Switch on a first campaign, such as Win back.", "See the campaigns", "/campaigns")
    if not contents.recommends or Experiments(folder.manifest).all():
        return None
    if not Journal(folder.manifest).latest(["impression"]):
        return Step("Show recommendations on your shop's pages.", "Add the widget", "/storefront")
    return Step("The widget is showing. Find out what it adds to your sales.", "Measure it", "/results")

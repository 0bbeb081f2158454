"""The known layouts, as data. The first that fits a header wins, so the particular precede the general."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

# Each of our columns maps to the names that files give it, best first, spelled as `plain` returns them.
Names = Mapping[str, str]


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name without case, punctuation, a unit in brackets or Inquisit's prefix."""
    return re.sub(r"^(values|script|expressions)\.|(?<=.)[(\[].*[)\]]$|[\W_]", "", name.strip().casefold())


def words(name: str) -> str:
    """A name's words in lower case, with spaces between them."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


@dataclass(frozen=True)
class Layout:
    """One way of laying out a task's data.

    Attributes:
        name: What the account calls it.
        kind: The builder that turns its rows into trials.
        needs: The columns that it must have.
        may: The columns that it uses if they are there, beside those of `COMMON`.
        shows: A column, and a pattern that some cell in it must match, where names alone say too little.
        only: Whether rows that do not match `shows` are screens between trials.
    """

    name: str
    kind: str
    needs: Names
    may: Names = field(default_factory=dict)
    shows: tuple[str, str] | None = None
    only: bool = False

    @property
    def task(self) -> str:
        return "bart" if self.kind.startswith("bart") else self.kind

    @property
    def columns(self) -> Names:
        return {**COMMON, **self.may, **self.needs}


SUBJECT = (
    "subject subjid subjectid subj subnum subid sub participant participantid partid subjectnr subjectnumber "
    "subjectnum subjnum subjectno subjectcode participantnumber participantcode participantprivateid "
    "prolificpid workerid person personid pid sid ppid ppt id recordid"
)
SESSION = "session sessionid sessionnumber sessionnum sessionno sess ses visit wave timepoint"
COMMON = {
    "subject": SUBJECT,
    "session": SESSION,
    "phase": "phase blockcode trialtype",
    "practice": "practice ispractice practicetrial ispracticetrial",
}
LIKE_AN_ID = re.compile(r"(?i:subj|partic|person|patient|proband|^vp|^pp|(^|[\W_])id$)|[a-z]I[Dd]$")

TRIAL = "trial trialnum trialnumber trialno trialnr trialn trialindex"
CHOICE = (
    "choice deck chosendeck deckchoice deckchosen selecteddeck deckselected deckselection selection chosen "
    "mouseclickedname response resp keyrespkeys"
)
GAIN = "gain gains win wins won reward rewards winamount gainamount amountwon winnings"
LOSS = "loss losses lose lost penalty punishment fee lossamount amountlost"
NET = "outcome net netoutcome netgain payoff rewlos"
PLAY = {"deck": "deck stim offereddeck card", "play": "play played ydata playpass cardplay playorpass"}
PUMPS = "pumps npumps numpumps pumpcount numberofpumps timespumped inflations numberofclicks"
INTENDED = "intended wantedpumps intendedpumps targetpumps desiredpumps plannedpumps requestedpumps pumpswanted"
CASH = "cash earned earnings payoff collected points money winnings reward"
POPPED = "popped explosion exploded explode burst pop popstatus balloonpopped"
BALLOON = "balloon balloonnumber balloonnum ballooncount"
CAPACITY = {"capacity": "capacity maxpumps", "pop_point": "life poppoint explosionpoint breakpoint"}
RT = "rt reactiontime responsetime latency rtms"

# `order` is used only when named: any number or time by which to sort.
COUNTED = {"trial": TRIAL, "order": ""}
BALLOONS = {"trial": f"{TRIAL} {BALLOON}", "order": "", **CAPACITY, "kind": "kind", "intended": INTENDED}
EVENTS = {
    "popped": POPPED,
    "kind": "kind",
    "step": "inflationnumber pumpnumber pumpnum pumpno pumpindex decisionnumber",
}

PUMP_EVENT = r"accept|pump|inflat"
POP_EVENT = r"explo|burst|(^|[_. ])pop|pop$"
COLLECT_EVENT = r"cash|collect|bank|stop|^(won|win|saved?)$"

PSYTOOLKIT = ["rt", "deck", "fee flag", "bank before", "bank after", "gain", "loss"]

LAYOUTS = (
    Layout(
        "a three-bag log",
        "three_bag",
        {
            "balloon": "balloonnumbersession",
            "bag_low": "poprange0",
            "bag_high": "poprange1",
            "reward": "rewards reward",
            "key": "keypressed key",
            "popped": POPPED,
        },
        {"session": f"runnum {SESSION} block", "step": "trial", "rt": RT},
    ),
    Layout(
        "a table of three-bag decisions",
        "three_bag",
        {
            "balloon": BALLOON,
            "bag_low": "baglow low poprange0",
            "bag_high": "baghigh high poprange1",
            "reward": "reward rewards",
            "pump": "pump pumped choice action",
            "popped": POPPED,
        },
        {"session": f"{SESSION} runnum block run", "trial": f"{TRIAL} decision", "rt": RT},
    ),
    Layout(
        "a play-or-pass IGT table",
        "play_pass",
        {**PLAY, "outcome": NET},
        {**COUNTED, "key": "cardresp"},
    ),
    Layout("a play-or-pass IGT table", "play_pass", {**PLAY, "gain": GAIN, "loss": LOSS}, COUNTED),
    Layout(
        "an Inquisit IGT export",
        "igt",
        {"screen": "trialcode", "choice": "response", "gain": GAIN, "loss": LOSS},
        {**COUNTED, "trial": "cardsselected countcardsselected", "deck_size": "decksize"},
        shows=("choice", r"deck"),
        only=True,
    ),
    Layout(
        "an IGT table",
        "igt",
        {"choice": CHOICE, "gain": GAIN, "loss": LOSS},
        {**COUNTED, "trial": f"cardsselected {TRIAL}", "fee_flag": "feeflag", "deck_size": "decksize"},
    ),
    Layout(
        "an Inquisit BART export",
        "bart_events",
        {"screen": "trialcode", "balloon": BALLOON, "pumps": PUMPS},
        {"action": "response", **EVENTS, "draw": "pumpresult", "intended": INTENDED},
    ),
    Layout("a BART table", "bart", {"pumps": PUMPS, "popped": POPPED}, BALLOONS),
    Layout("an automatic BART table", "bart", {"intended": INTENDED, "popped": POPPED}, BALLOONS),
    Layout(
        "BART events",
        "bart_events",
        {"action": "outcome result response decision choice"},
        {"balloon": f"{BALLOON} {TRIAL}", "onset": "onset", "pumps": PUMPS, **EVENTS},
        shows=("action", r"^(pump(ed)?|inflated?)$"),
    ),
    Layout(
        "a BART table",
        "bart",
        {"pumps": PUMPS, "popped": "outcome result"},
        BALLOONS,
        shows=("popped", f"{POP_EVENT}|{COLLECT_EVENT}"),
    ),
    Layout(
        "BART events",
        "bart_events",
        {"action": "action event eventtype trialtype"},
        {"balloon": f"{BALLOON} {TRIAL}", "onset": "onset", **EVENTS},
        shows=("action", r"explo|burst|cash|collect|^pop(ped)?$"),
    ),
    Layout("a BART table of cash", "bart", {"pumps": PUMPS, "cash": CASH}, BALLOONS),
)

# A BART table turns out to be this when its pumps count up from row to row.
DECISIONS = Layout("BART decisions", "bart_decisions", {"pumps": PUMPS, "popped": POPPED}, BALLOONS)

# Tried last, and never for a file with gains or losses: there, the other of the two is just missing.
NET_ONLY = Layout(
    "an IGT table of net outcomes", "igt", {"choice": CHOICE, "outcome": NET}, {**COUNTED, "deck_size": "decksize"}
)

# What `simulate` writes, after subject, session and trial. Such a table may hold any schedule of payoffs.
TIDY = {
    "igt": ["choice", "gain", "loss", "deck_size"],
    "play_pass": ["deck", "play", "outcome"],
    "bart": ["pumps", "popped", "capacity", "kind", "intended"],
    "three_bag": ["balloon", "bag_low", "bag_high", "reward", "pump", "popped", "rt"],
}
# Kept for regressors. A classic BART's row is a balloon, and the plurals have a time for each of its decisions.
TIMES = ["onset", "duration", "onsets", "durations", "pop_onset"]
OPTIONAL = {"deck_size", "kind", "intended", *TIMES}

OUR_NAMES = sorted({name for layout in LAYOUTS for name in layout.columns})
KNOWN_NAMES = frozenset(name for layout in LAYOUTS for names in layout.columns.values() for name in names.split())

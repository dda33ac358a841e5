"""Every key that can be remapped. Help, the palette, the key bar and guidance all read this table."""

from collections.abc import Mapping
from typing import NamedTuple

from textual.binding import Binding
from textual.keys import format_key


class Key(NamedTuple):
    default: str
    label: str
    does: str


PAGE_KEYS = {
    "proposals": Key("1", "Proposals", "Every proposal, with its verdict"),
    "queue": Key("2", "Queue", "What waits for you or for a supervisor, at every station"),
    "unit": Key("3", "Unit", "Live values against their normal bands and limits"),
    "instruments": Key("4", "Instruments", "Each instrument's age and health"),
    "trends": Key("5", "Trends", "History, forecast and moves"),
    "journal": Key("6", "Journal", "Every fact, newest first"),
    "handover": Key("7", "Handover", "What the next shift needs to know"),
    "events": Key("8", "Events", "Trips, limit crossings and failures as they came, and the shift log"),
}
PROPOSAL_KEYS = {
    "execute": Key("x", "execute", "Make the move, after you confirm it"),
    "confirm": Key("y", "send", "Confirm the move that the execute form shows"),
    "approve": Key("a", "approve", "Sign as a supervisor, also at an operator's terminal"),
    "refuse": Key("u", "refuse", "Turn down an escalation, as a supervisor"),
    "instruct": Key("i", "instruct", "Reply to an escalation with an instruction or a counter-proposal"),
    "nearest": Key("n", "nearest", "Propose the nearest value that passes"),
    "answer": Key("y", "answer", "Answer an advisor's question"),
    "settle": Key("s", "settle", "Say whether a write of unknown outcome landed"),
    "escalate": Key("e", "escalate", "Ask a supervisor"),
    "clear": Key("z", "clear", "Let a failed move be tried again, or waive an undo"),
    "decline": Key("d", "decline", "Turn the proposal down, with a reason"),
    "withdraw": Key("w", "withdraw", "Take back your own proposal"),
    "propose": Key("p", "propose", "Propose a move of your own"),
    "way": Key("o", "find a way", "Search for a rescue, the return to normal, or a move to a target"),
    "compare": Key("c", "compare", "Set two proposals side by side"),
    "waiting": Key("j", "go to next", "Go to the next proposal that waits for you"),
}
OTHER_KEYS = {
    "open": Key("enter", "details", "Open the selected line"),
    "back": Key("escape", "back", "Go back, or clear the search"),
    "view": Key("v", "view", "Show the next plot, filter or span"),
    "search": Key("slash", "search", "Search the journal or the tags"),
    "flag": Key("s", "flag", "Flag an instrument as suspect, or lift the flag"),
    "keep": Key("plus", "keep", "On Trends, keep this tag on the plot, or take it off"),
    "acknowledge": Key("k", "acknowledge", "Silence the bell, and acknowledge the events so far"),
    "note": Key("N", "note", "Write a note in the shift log"),
    "target": Key("T", "target", "Give a target another value for a while"),
    "accept": Key("A", "accept", "Accept the handover, on its page"),
    "station": Key("right_square_bracket", "station", "Show the next station"),
    "shift": Key("L", "shift change", "Sign the next person in, and show the handover"),
    "help": Key("question_mark", "help", "List the keys"),
    "quit": Key("q", "quit", "Leave the console; the station keeps running"),
}
PLAYBACK_KEYS = {
    "playback": Key(
        "H", "playback", "Show the past, from the selected fact or from now; or return to the present"
    ),
    "earlier": Key("less_than_sign", "earlier", "Step back 5 s"),
    "later": Key("greater_than_sign", "later", "Step forward 5 s"),
    "previous_fact": Key("left_curly_bracket", "previous fact", "Step back to the last thing that happened"),
    "next_fact": Key("right_curly_bracket", "next fact", "Step forward to the next thing that happened"),
    "go_to": Key("g", "go to", "Go to a clock time or a fact"),
    "export": Key("E", "export", "Save an incident page about this time, as HTML"),
    "drill": Key("D", "drill", "Make a drill on a simulated plant that starts from this time"),
}
KEYS = PAGE_KEYS | PROPOSAL_KEYS | OTHER_KEYS | PLAYBACK_KEYS
# Playback takes these alone, so a new command is refused there until it is listed.
LOOKING_KEYS = frozenset(
    {*PAGE_KEYS, *PLAYBACK_KEYS, "compare", "waiting", "open", "back", "view", "search", "keep"}
    | {"acknowledge", "help", "quit"}
)
# These are never on the same screen, so they may be the same key.
MAY_SHARE = ({"confirm", "answer"}, {"settle", "flag"})
FIXED_KEYS = frozenset(
    {"up", "down", "left", "right", "pageup", "pagedown", "home", "end", "tab", "ctrl+c", "ctrl+p", "ctrl+q"}
)


def bind(name: str, action: str) -> Binding:
    """With priority, a key takes effect before the next one is routed, however fast they come."""
    return Binding(KEYS[name].default, action, KEYS[name].label, priority=True, id=name)


def key_shown(key: str) -> str:
    return {"enter": "enter", "escape": "esc"}.get(key) or format_key(key)


class Keymap:
    def __init__(self, changed: Mapping[str, str]) -> None:
        self.keys = {name: changed.get(name, key.default) for name, key in KEYS.items()}

    def __getitem__(self, name: str) -> str:
        """The key as a person would say it."""
        return key_shown(self.keys[name])

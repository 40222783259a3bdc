"""Has Vowpal Wabbit choose boards for peer_test.go, which plays the players.

    vw.py OPTIONS

The first line of input is the quests, as JSON. Each later one is a Message, and all but "learn" are answered with a line of JSON.
"""

import json
import random
import sys
import time
from typing import Literal, TypedDict

from vowpalwabbit import Workspace

SIZE, MAX_PER_TYPE = 3, 2


class Quest(TypedDict):
    id: str
    type: str
    attributes: list[str]


class Message(TypedDict):
    do: Literal["choose", "learn", "text", "parsed"]
    player: int
    context: list[str]
    # The places of the quests that are allowed or, for "learn", of those that were shown, each with its reward.
    quests: list[int]
    rewards: list[float]


def draw(pmf: list[float], types: list[str], rng: random.Random) -> list[int]:
    weights = [max(p, 1e-30) for p in pmf]
    board: list[int] = []
    while len(board) < SIZE:
        i = rng.choices(range(len(weights)), weights)[0]
        board.append(i)
        weights[i] = 0
        if [types[j] for j in board].count(types[i]) == MAX_PER_TYPE:
            weights = [0 if t == types[i] else w for w, t in zip(weights, types)]
    return board


def seconds_to_choose(vw: Workspace, lines: list[str], parsed: bool) -> float:
    """Returns the processor time of one prediction, from text or from examples that have been parsed already."""
    rounds, examples = 100, vw.parse(lines) if parsed else lines
    start = time.process_time()
    for _ in range(rounds):
        vw.predict(examples)
    return (time.process_time() - start) / rounds


def main() -> None:
    vw, rng = Workspace(f"--cb_explore_adf -q UA -q CA -b 22 --quiet {sys.argv[1]}"), random.Random(1)
    quests: list[Quest] = json.loads(sys.stdin.readline())
    actions = [f"|Q {q['id']} |A {' '.join(q['attributes'])}" for q in quests]
    for line in sys.stdin:
        message: Message = json.loads(line)
        head, places = f"shared |U p{message['player']} |C {' '.join(message['context'])}", message["quests"]
        if message["do"] == "learn":
            # Each outcome counts alike.
            for i, reward in zip(places, message["rewards"]):
                vw.learn([head, f"0:{-reward}:1 {actions[i]}"])
            continue
        lines = [head, *(actions[i] for i in places)]
        if message["do"] == "choose":
            board = draw(vw.predict(lines), [quests[i]["type"] for i in places], rng)
            print(json.dumps([places[i] for i in board]), flush=True)
        else:
            print(seconds_to_choose(vw, lines, message["do"] == "parsed"), flush=True)


if __name__ == "__main__":
    main()

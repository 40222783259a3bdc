"""Plays Vowpal Wabbit on a simulated game, or times its choice. peer_test.go runs it.

    vw.py play|text|parsed OPTIONS < game.json
"""

import json
import random
import sys
import time
from collections import deque
from typing import TypedDict

from vowpalwabbit import Workspace

SIZE, MAX_PER_TYPE, WAVE, EXCLUDED_BOARDS = 3, 2, 200, 5


class Quest(TypedDict):
    id: str
    type: str
    traits: list[str]


class Player(TypedDict):
    context: list[str]
    accept: list[float]


def shared(number: int, player: Player) -> str:
    return f"shared |U p{number} |C {' '.join(player['context'])}"


def action(quest: Quest) -> str:
    return f"|Q {quest['id']} |A {' '.join(quest['traits'])}"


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


def play(vw: Workspace, quests: list[Quest], players: list[Player], boards: int) -> float:
    """Returns the share of quests accepted."""
    rng, actions, accepted = random.Random(1), [action(q) for q in quests], 0
    for first in range(0, len(players), WAVE):
        wave = range(first, min(first + WAVE, len(players)))
        recent: dict[int, deque[list[int]]] = {n: deque(maxlen=EXCLUDED_BOARDS) for n in wave}
        for _ in range(boards):
            for n in wave:
                excluded = {i for board in recent[n] for i in board}
                allowed = [i for i in range(len(quests)) if i not in excluded]
                head = shared(n, players[n])
                pmf = vw.predict([head, *(actions[i] for i in allowed)])
                board = [allowed[i] for i in draw(pmf, [quests[i]["type"] for i in allowed], rng)]
                recent[n].append(board)
                # Each outcome counts alike.
                for i in board:
                    taken = rng.random() < players[n]["accept"][i]
                    accepted += taken
                    vw.learn([head, f"0:{-int(taken)}:1 {actions[i]}"])
    return accepted / (len(players) * boards * SIZE)


def seconds_to_choose(vw: Workspace, quests: list[Quest], player: Player, parsed: bool) -> float:
    """Returns the processor time of one prediction, from text or from examples that have been parsed already."""
    lines, rounds = [shared(0, player), *map(action, quests)], 100
    examples = vw.parse(lines) if parsed else lines
    start = time.process_time()
    for _ in range(rounds):
        vw.predict(examples)
    return (time.process_time() - start) / rounds


def main() -> None:
    game = json.load(sys.stdin)
    vw = Workspace(f"--cb_explore_adf -q UA -q CA -b 22 --quiet {sys.argv[2]}")
    share = play(vw, game["quests"], game["players"], game["boards"])
    mode = sys.argv[1]
    print(share if mode == "play" else seconds_to_choose(vw, game["quests"], game["players"][0], mode == "parsed"))


if __name__ == "__main__":
    main()

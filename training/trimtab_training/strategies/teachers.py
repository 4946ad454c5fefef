"""Which teacher trains each strategy."""

from trimtab.models.strategies import Strategy
from trimtab_training.auto.teacher import AutoTeacher
from trimtab_training.strategies.blocks import Accumulate, Challenger, Frozen, Pool, SlidingWindow
from trimtab_training.strategies.replay import Pretrained
from trimtab_training.strategies.teacher import Teacher

TEACHERS: dict[Strategy, type[Teacher]] = {
    "auto": AutoTeacher,
    "recent-error": Pool,
    "cluster-distance": Pool,
    "frozen": Frozen,
    "accumulate": Accumulate,
    "sliding-window": SlidingWindow,
    "challenger": Challenger,
    "replay": Pretrained,
    "replay-window": Pretrained,
}

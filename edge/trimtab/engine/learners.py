"""Which learner runs each strategy."""

from trimtab.engine.auto.learner import Auto
from trimtab.engine.cluster_distance import ClusterDistance
from trimtab.engine.learner import Learner
from trimtab.engine.recent_error import RecentError
from trimtab.engine.replay import Replay, ReplayWindow
from trimtab.models.strategies import Strategy

LEARNERS: dict[Strategy, type[Learner]] = {
    "auto": Auto,
    "recent-error": RecentError,
    "cluster-distance": ClusterDistance,
    "frozen": RecentError,
    "accumulate": RecentError,
    "sliding-window": RecentError,
    "challenger": RecentError,
    "replay": Replay,
    "replay-window": ReplayWindow,
}

"""The formulations package under qpsvm's own name, which is where users import it from."""

from formulations import losses as losses
from formulations.custom import *  # noqa: F403
from formulations.features import *  # noqa: F403
from formulations.hard_margin import *  # noqa: F403
from formulations.hinge import *  # noqa: F403
from formulations.kernels import *  # noqa: F403
from formulations.nu import *  # noqa: F403
from formulations.perceptron import *  # noqa: F403
from formulations.soft_margin import *  # noqa: F403
from formulations.variants import *  # noqa: F403
from formulations.zero_one import *  # noqa: F403

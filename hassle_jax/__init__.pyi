# The public names. lazy-loader reads this file too, and accepts only relative imports.
from .analysis.inspection import inspect_map as inspect_map
from .analysis.summary import summarize as summarize
from .analysis.table import probability_better as probability_better
from .batch.fitting import fit_values as fit_values
from .batch.scheduling.scheduling import schedule as schedule
from .batch.scheduling.training import train_guide as train_guide
from .common.config import InputError as InputError
from .common.results import Run as Run
from .common.results import Sweep as Sweep
from .papers.experiment import experiments as experiments
from .papers.reproduction import reproduce as reproduce
from .plots.curve import plot as plot
from .plots.landscape import plot_settings as plot_settings
from .plots.tables import frame as frame
from .plots.tables import summary_table as summary_table
from .registry.own_worlds import adapt as adapt
from .registry.survey import survey as survey
from .search.sweeping import dry_run as dry_run
from .search.sweeping import sweep as sweep
from .search.tuning import tune as tune
from .sensing.comdp.planning import plan as plan
from .sensing.diagnosis.diagnosing import diagnose as diagnose
from .sensing.diagnosis.strategies import troubleshoot as troubleshoot
from .sensing.wafer.inspecting import screen_wafers as screen_wafers
from .store.finished import load as load
from .trained.evaluation import evaluate as evaluate
from .trained.player import load_agent as load_agent
from .trained.showing import show as show
from .trained.transfer import transfer as transfer
from .training.api import merge as merge
from .training.api import train as train
from .training.checks import check_agent as check_agent
from .training.checks import check_env as check_env

__version__: str

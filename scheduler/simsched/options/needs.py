"""What an option needs in order to act. A run that lacks it says so in a note."""

from enum import Enum


class Need(Enum):
    """Each value ends the sentence "--flag has no effect"."""

    # Runs of any kind
    RANDOMNESS = "where nothing is random"
    SOMETHING_REFUSED = "where nothing would be refused"
    HOST_SPEEDS = "on work whose length does not depend on its host's speed"
    ANOTHER_PSTATE = "where the workers are in that pstate already"
    SPEEDS_OR_WATTAGES = "where neither speeds nor wattages count"
    NETWORK = "where nothing crosses the network"
    OTHER_HOSTS = "where the master's host is the only worker"
    RECORDED_TIMES = "on a workload that records no run times"
    SLEEP = "while no host sleeps"
    WATTAGES = "while no energy is counted"
    BOOT_TIME = "where a boot takes no time"
    SHUTDOWN_TIME = "where a shutdown takes no time"

    # Batch runs
    TIES = "where no two jobs come or go in one instant"
    ORDERED_POLICY = "under --policy conservative with --reassign off"
    BACKFILL_CANDIDATES = "except under --policy easy, with a depth above 0"
    DEPTH_PARAMETER = "except under --policy easy, or on a class of yours that takes a depth"
    REASSIGN_PARAMETER = "except under --policy conservative, or on a class of yours that takes it"
    PLANNING = "where neither the policy nor the order plans with estimates"
    NEW_ESTIMATES = "where every prediction is the estimate that the job had anyway"
    CORRECTIONS = "where no job outlives an estimate that is under its limit"
    FAIR_SHARE = "without a multifactor priority in which PriorityWeightFairshare is above 0"
    CHOICE_OF_BLOCKS = "on a platform with one block; --levels gives it more"
    BLOCKS = "on a platform with one block, where no job is scattered; --levels gives it more"
    SEVERAL_HOSTS = "on a platform with one worker"
    SEVERAL_CORES = "where every worker has one core"
    OVERRUNS = "where no job reaches its time limit"
    LOST_JOBS = "where no host fails under a job"
    LAGGING_HOSTS = "where no host can fall behind its speed, or no job has a run time to judge by"
    FLAGGED_HOSTS = "where no host is flagged as a straggler"
    AVOIDING = "without --avoid-stragglers"
    RESERVATIONS = "without --reservations"
    AVERAGE_SHARE = "without --average-share"
    TEXT_FILE = "on a generator or a Batsim workload"
    JOBS_BEYOND = "where the workload has no more jobs than that"
    JOBS_OUTSIDE_THE_WINDOW = "where the window holds every job"
    JOBS_OUTSIDE_THE_SAMPLE = "where the sample holds every job"
    GAPS = "where all jobs are submitted at once"
    WARMUP_JOBS = "where that share rounds down to no job"

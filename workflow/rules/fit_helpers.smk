# What the rules that fit compute from their wildcards.

WHOLE = any_of(name for name in STUDIES if not is_split(name))
# Reading and compiling come first, then the fits to the published tables, then all other fits.
BEFORE_FITS, REAL_FIT = 100, 50


def fit_plan(w):
    if "fitted" in w.keys():
        path = w.fitted
    elif "fit" in w.keys():
        path = f"fits/{w.fit}/posterior"
    elif "arm" in w.keys():
        path = f"held_out/{w.level}/{w.arm}"
    else:
        path = f"mocks/{w.replicate}/{w.noise}/{w.model}"
    return plan_fit(w.study, STUDIES[w.study], config, path)


def fit_inputs(w):
    study, settings = fit_plan(w)
    laws = law_files(lambda _: settings.noise)(w)
    return {"study": study, "laws": laws, "kernels": "results/kernels.done"}


def fit_settings(w):
    """As plain values, whose changes Snakemake can see."""
    return asdict(fit_plan(w).settings)


def fit_threads(w):
    """A core for each chain, if that leaves one for every other fit that is ready as early.

    Snakemake keeps no cores free for a job that waits, so a wider fit would start after the rest.
    """
    study = STUDIES[w.study]
    chains = study["sampler"].get("chains", Settings.chains)
    if workflow.remote_execution_settings and workflow.non_local_exec:
        return study.get("threads", chains)
    share = workflow.cores // sum(map(early_fits, {w.study, *CHOSEN}))
    return study.get("threads", max(1, min(chains, share)))


def early_fits(name):
    """How many of a study's fits need no other fit first."""
    study = STUDIES[name]
    if not has_tables(name):
        return study["replicates"] * len(study["mocks"]) * len(study["models"])
    held_out = len(study["held_out"]) * len(arms_of(study["models"]))
    return len(study["models"]) + study["learn_noise"] + held_out


def each_part(w):
    listing = checkpoints.list_parts.get(study=w.study).output[0]
    count = len(json.loads(Path(listing).read_text("utf-8")))
    return [f"results/{w.study}/parts/{w.fitted}/{n}.nc" for n in range(1, count + 1)]


def in_part(w):
    listing = Path(f"results/{w.study}/parts.json")
    parts = json.loads(listing.read_text("utf-8")) if listing.exists() else []
    return parts[int(w.number) - 1]["cells"] if int(w.number) <= len(parts) else 0

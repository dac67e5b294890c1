from pathlib import Path

from scipy.sparse import csr_array, save_npz

from nestcount.experiments.flows import mock_flows
from nestcount.experiments.job import logged
from nestcount.fitting.run import fit_study
from nestcount.prior.flow.state import FLOW_WARMUP
from nestcount.sampler.settings import Settings

with logged(snakemake) as job:
    noise, seed = job.params.noise, job.params.seed
    study, truth = mock_flows(Path(job.input.truth[0]), Path(job.input.areas[0]), noise, seed)
    save_npz(job.output.truth, csr_array(truth))
    settings = Settings(noise=noise, seed=seed, warmup=FLOW_WARMUP)
    fit_study(study, settings, job.output.posterior, job.threads, discard_unusable=True)

import json
from pathlib import Path

from nestcount.assembly.splitting import split_study
from nestcount.experiments.job import logged
from nestcount.store.netcdf import load_study

with logged(snakemake) as job:
    study = load_study(job.input[0])
    categories = len(study.tables.queries.categories)
    parts = [
        {"name": part.name, "cells": len(part.study.tables.areas) * categories}
        for part in split_study(study, job.params.split_by)
    ]
    Path(job.output[0]).write_text(json.dumps(parts, indent=2), "utf-8")

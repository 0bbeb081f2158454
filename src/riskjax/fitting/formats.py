"""The versions of the saved format. A fit in an earlier one is brought up to the present one as it is opened."""

import json

import xarray as xr

FORMAT = 2


def migrated(tree: xr.DataTree) -> xr.DataTree:
    """Format 1 had independent parameters and effects, and recorded neither tail ESS nor what ran."""
    if tree.attrs["riskjax_format"] == 1:
        old = json.loads(tree.attrs["settings"])
        terms = range(len(old["units"]))
        old["run"] = {"divergences": old.pop("divergences")} if "divergences" in old else {}
        old["effect_correlation"] = [[float(row == column) for column in terms] for row in terms]
        added = {"correlated": False, "published": False, "exhausted": False, "account": [], "covariate_files": []}
        tree.attrs = {
            "riskjax_format": FORMAT,
            "settings": json.dumps(added | {"covariates": {}, "tasks": [old["task"]] * len(old["links"])} | old),
        }
    return tree

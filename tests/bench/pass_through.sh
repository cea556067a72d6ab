#!/usr/bin/env bash
# What a third party's component costs: the convert job, alone and with one that passes its rows on.
# Usage: pass_through.sh ROWMILL FOLDER, where FOLDER holds the orders.csv that compare.py has made.
set -euo pipefail
rowmill=$(realpath "$1") data=$(realpath "$2") jobs=$(realpath "$(dirname "$0")/jobs")
work=$(mktemp -d -p "$data")
trap 'rm -rf "$work"' EXIT
cd "$work"
export ROWMILL_HOME=$work/home

"$rowmill" pack new through
cat >through/src/lib.rs <<'RUST'
use rowmill_sdk::prelude::*;

#[settings]
pub struct Through {}

impl Component for Through {
    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        Ok(Work::each_batch(move |rows, out| out.send(main, rows)))
    }
}

rowmill_sdk::pack! { name: "through", components: { tThrough: Through } }
RUST
"$rowmill" pack install ./through

cp "$jobs/common.toml" "$jobs/convert.toml" .
sed 's/input = "orders"/input = "through"/' convert.toml >through.toml
printf '\n[components.through]\ntype = "tThrough"\ninput = "orders"\n' >>through.toml
hyperfine --shell none --warmup 3 --runs 30 --parameter-list job convert,through --command-name '{job}' \
  "'$rowmill' run {job}.toml --quiet -p 'data=$data' -p out={job}"
cmp convert/out.csv through/out.csv

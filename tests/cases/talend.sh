# Saves the project that the Python on standard input describes, as `shop`.
studio() { PYTHONDONTWRITEBYTECODE=1 PYTHONPATH="$ROWMILL_REPO/tests/talend" python3 -c "from studio import *
$(cat)"; }

# Saves a project and imports it into `jobs`, with its report in `report`.
imported() { studio && rowmill import shop --out jobs "$@" > report; }

# Runs one of the imported jobs.
run() { rowmill run --quiet "jobs/$1.toml" "${@:2}"; }

@rem The `test -e FILE` that cases give to a shell.
@if exist %2 (exit /b 0) else exit /b 1

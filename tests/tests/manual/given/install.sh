# The folders that a user's shell and `man` look in.
mkdir -p ~/.local/share/bash-completion/completions ~/.local/share/man/man1

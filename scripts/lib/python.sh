# shellcheck shell=bash
# The Python linters, in an environment of their own in the user's cache. Source build.sh first.

python_linters=(ruff==0.17.8 mypy==2.5.0)

# Prints the folder that holds their programs.
python_provide_linters() {
    local versions=${python_linters[*]}
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/tactus/python/${versions//[ =]/-}
    if [[ ! -e $folder/complete ]]; then
        need_packages python3-venv
        echo "Fetching ${python_linters[*]} into $folder" >&2
        python3 -m venv --clear "$folder" >&2 || return
        "$folder/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: \
            "${python_linters[@]}" >&2 || return
        touch "$folder/complete"
    fi
    echo "$folder/bin"
}

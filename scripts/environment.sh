# Sourced by the other scripts: installs what they need, and finds them a screen.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

has_display() {
    [[ "$(uname)" != Linux || -n "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ]]
}

# What Qt and OpenGL need on Debian and Ubuntu, and the packages given.
install_system_packages() {
    command -v apt-get >/dev/null || return 0
    local missing=() package
    for package in libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libglib2.0-bin libxkbcommon-x11-0 \
        libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 \
        libxcb-render-util0 libxcb-xinerama0 libxcb-shape0 libdbus-1-3 libfontconfig1 \
        fonts-dejavu-core "$@"; do
        [[ "$(dpkg-query -W -f '${Status}' "$package" 2>/dev/null)" == *"ok installed"* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing system packages: ${missing[*]}"
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Creates .venv with the interpreter that .python-version names, unless it already has that version.
create_virtual_environment() {
    local version
    version=$(<.python-version)
    if [[ -x .venv/bin/uv && "$(.venv/bin/python --version)" == "Python $version."* ]]; then
        return
    elif "python$version" -c 'import ensurepip' 2>/dev/null; then
        "python$version" -m venv --clear .venv
    elif command -v uv >/dev/null; then
        uv venv --quiet --clear --seed --python "$version" .venv
    else
        echo "Python $version with venv is required: install it, or install uv" \
            "(https://docs.astral.sh/uv/), which downloads it. Then run this command again." >&2
        exit 1
    fi
    .venv/bin/python -m pip install --quiet --only-binary :all: uv
}

# Activates .venv and passes its arguments to the installer, which accepts wheels only.
install_python_packages() {
    create_virtual_environment
    export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH"
    echo "Installing into .venv: $*"
    uv pip install --quiet --only-binary :all: "$@"
}

# On Linux, runs a command on a screen of its own.
on_virtual_screen() {
    if [[ "$(uname)" == Linux ]]; then
        LIBGL_ALWAYS_SOFTWARE=1 QT_QPA_PLATFORM=xcb xvfb-run -a -s "-screen 0 1400x900x24" "$@"
    else
        "$@"
    fi
}

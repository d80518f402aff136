          # From PyTorch's own index, the build without CUDA, which is several GB smaller.
          cpu=https://download.pytorch.org/whl/cpu
          python -m pip install torch torchvision --index-url "$cpu"
          if [ -f requirements.txt ]; then
            python -m pip install --requirement requirements.txt --extra-index-url "$cpu"
          fi
          # Editable, so that `diff --against` can put the base branch's code in its place.
          if [ -f setup.py ] || grep -qsE '^\[(project|build-system)\]' pyproject.toml; then
            python -m pip install --editable . --extra-index-url "$cpu"
          fi

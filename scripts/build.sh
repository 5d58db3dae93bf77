# SPDX-License-Identifier: BSD-2-Clause
#
# make: builds the host tools into $BUILD/bin.

. scripts/common.sh

need_packages 'clang-19 cmake lld-19 llvm-19-dev ninja-build python3' \
    'cmake-core llvm19 ninja python3'

[ -f "$BUILD/build.ninja" ] ||
    cmake -G Ninja -S tools/cfi-tables -B "$BUILD" --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=-O2 \
    -DCMAKE_CXX_FLAGS_RELEASE=-O2 -DLLVM_DIR="$LLVM/lib/cmake/llvm" \
    -DCMAKE_C_COMPILER="$LLVM/bin/clang" \
    -DCMAKE_CXX_COMPILER="$LLVM/bin/clang++"
cmake --build "$BUILD"
ln -sf "$PWD/release/adelie-vm" "$BUILD/bin/adelie-vm"

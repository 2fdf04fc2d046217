// Finds a function in a shared library, which then stays loaded.

#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace txtriage::fastswitch {

template <typename Function>
Function* load_function(const std::string& path, const char* name) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error(std::string("Cannot load ") + dlerror());
  return reinterpret_cast<Function*>(function);
}

}  // namespace txtriage::fastswitch

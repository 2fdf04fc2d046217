// Reads a file that somebody has saved a password in.
#pragma once

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace txtriage {

/// The lines of its first 4 KiB. Throws std::invalid_argument, which quotes nothing of them.
inline std::vector<std::string> read_password_file(const std::string& path) {
  std::ifstream file(path);
  std::string text(4096, '\0');
  if (!file || file.read(text.data(), std::ssize(text)).bad()) {
    throw std::invalid_argument("cannot read " + path + ": " + std::strerror(errno));
  }
  text.resize(file.gcount());
  if (text.find('\0') != std::string::npos) throw std::invalid_argument(path + " is not UTF-8");

  std::istringstream rest(text.starts_with("\uFEFF") ? text.substr(3) : text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(rest, line);)
    lines.push_back(line.substr(0, line.find('\r')));
  return lines;
}

}  // namespace txtriage

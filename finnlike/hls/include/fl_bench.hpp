// What a test bench does with its ports. Not for synthesis.
//
// FOLDER/<port>.hex has one beat per line, in hexadecimal. In an output's file, a second number on
// a line is a mask of the bits that matter: the other lanes of a part-filled beat hold anything.
//
//   testbench [FOLDER]          compares the outputs with their files; FOLDER is `data` by default
//   testbench FOLDER --record   writes those files instead
#pragma once

#include <ap_int.h>
#include <hls_stream.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>

namespace fl {

class Bench {
 public:
  Bench(int argc, char** argv)
      : folder_(argc > 1 ? argv[1] : "data"),
        records_(argc > 2 && std::string(argv[2]) == "--record") {}

  // Starts a frame, if this input has another.
  bool next_frame(const char* port) {
    if (file(port, std::ios::in).peek() == EOF) return false;
    frames_++;
    return true;
  }

  template <int BITS>
  void feed(const char* port, hls::stream<ap_uint<BITS>>& stream, int beats) {
    for (int beat = 0; beat < beats; beat++) {
      const std::string digits = line(port, BITS / 4);
      ap_uint<BITS> word = 0;
      for (int low = 0; low < BITS; low += 8) {
        const char* octet = &digits[(BITS - low) / 4 - 2];
        word.range(low + 7, low) = 16 * value(octet[0]) + value(octet[1]);
      }
      stream.write(word);
    }
  }

  template <int BITS>
  void check(const char* port, hls::stream<ap_uint<BITS>>& stream, int beats) {
    for (int beat = 0; beat < beats; beat++) {
      if (stream.empty()) fail(port, "ends before its frame does");
      const ap_uint<BITS> word = stream.read();
      std::string digits;
      for (int low = BITS - 4; low >= 0; low -= 4)
        digits += "0123456789abcdef"[word.range(low + 3, low).to_int()];
      compare(port, beat, digits);
    }
    if (!stream.empty()) fail(port, "has more beats than a frame");
    if (records_) file(port, std::ios::out).flush();  // the file's size shows the progress
  }

  // The exit status.
  int verdict() {
    if (frames_ == 0) fail(folder_, "holds no frame");
    for (auto& entry : files_) {
      if (!records_ && entry.second.peek() != EOF) fail(path(entry.first), "has lines left over");
      if (entry.second.flush().bad()) fail(path(entry.first), "cannot be written");
    }
    if (wrong_) std::printf("FAIL: %ld of %ld output beats differ\n", wrong_, compared_);
    else if (!records_) std::printf("PASS: %ld frames, %ld output beats\n", frames_, compared_);
    return wrong_ != 0;
  }

 private:
  static int value(char digit) { return digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10; }

  [[noreturn]] static void fail(const std::string& what, const char* why) {
    std::printf("ERROR: %s %s\n", what.c_str(), why);
    std::exit(2);
  }

  std::string path(const std::string& port) const { return folder_ + "/" + port + ".hex"; }

  std::fstream& file(const char* port, std::ios::openmode mode) {
    std::fstream& found = files_[port];
    if (!found.is_open()) found.open(path(port), mode);
    if (!found.is_open()) fail(path(port), "cannot be opened");
    return found;
  }

  std::string line(const char* port, size_t digits) {
    std::string text;
    if (!std::getline(file(port, std::ios::in), text)) fail(path(port), "ends within a frame");
    const bool masked = text.size() == 2 * digits + 1;
    if (masked && text[digits] == ' ') text[digits] = '0';
    if ((text.size() != digits && !masked) ||
        text.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos)
      fail(path(port), "has a line that is not one beat in hexadecimal");
    return text;
  }

  void compare(const char* port, int beat, const std::string& got) {
    if (records_) {
      file(port, std::ios::out) << got << '\n';
      return;
    }
    const size_t digits = got.size();
    const std::string wanted = line(port, digits);
    int differences = 0;
    for (size_t i = 0; i < digits; i++) {
      const int mask = wanted.size() > digits ? value(wanted[digits + 1 + i]) : 15;
      differences |= (value(got[i]) ^ value(wanted[i])) & mask;
    }
    compared_++;
    if (differences && wrong_++ < 10)
      std::printf("%s, frame %ld, beat %d: %s for %s\n", port, frames_ - 1, beat, got.c_str(),
                  wanted.substr(0, digits).c_str());
  }

  const std::string folder_;
  const bool records_;
  std::map<std::string, std::fstream> files_;
  long frames_ = 0, compared_ = 0, wrong_ = 0;
};

}  // namespace fl

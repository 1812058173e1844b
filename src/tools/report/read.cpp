#include "tools/report/read.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <set>

#include "tools/report/parse.hpp"

namespace mlc::tools::merged {
namespace {

namespace fs = std::filesystem;

constexpr off_t kLargestReport = 64 << 20;

class Reader {
  public:
    explicit Reader(Input& input) : input_(input) {}

    void read_lines() {
        std::ios::sync_with_stdio(false);
        while (std::getline(std::cin, bytes_)) {
            try {
                add(bytes_.size());
            } catch (const Refusal& refusal) {
                input_.skipped.push_back({"a line", refusal.what()});
            }
        }
    }

    void read(const std::string& path) {
        input_.paths.push_back(path);
        if (path.ends_with(".timeline.json")) return;
        struct stat status = {};
        try {
            if (stat(path.c_str(), &status) != 0) throw Refusal(std::strerror(errno));
            if (!seen_.emplace(status.st_dev, status.st_ino).second) return;
            if (S_ISDIR(status.st_mode)) return read_directory(path);
            if (!S_ISREG(status.st_mode)) throw Refusal("it is not a regular file");
            if (status.st_size > kLargestReport) throw Refusal("it is too large to be a report");
            add(load(path, status.st_size));
        } catch (const Refusal& refusal) {
            input_.skipped.push_back({path, refusal.what()});
        }
    }

  private:
    void read_directory(const std::string& directory) {
        std::error_code error;
        std::set<std::string> paths;
        for (const auto& entry : fs::directory_iterator(directory, error)) {
            paths.insert(entry.path().string());
        }
        if (error) throw Refusal(error.message());
        for (const std::string& path : paths) read(path);
    }

    // Returns how many bytes it has read.
    std::size_t load(const std::string& path, std::size_t size) {
        bytes_.resize(size);
        std::FILE* file = std::fopen(path.c_str(), "re");
        if (file == nullptr) throw Refusal(std::strerror(errno));
        size = std::fread(bytes_.data(), 1, size, file);
        std::fclose(file);
        return size;
    }

    void add(std::size_t size) {
        bytes_.resize(size + simdjson::SIMDJSON_PADDING);
        const std::string_view content(bytes_.data(), size);
        simdjson::dom::element report;
        if (parser_.parse(content.data(), size, false).get(report) == simdjson::SUCCESS)
            return input_.ranks.push_back(parse_rank(report, input_.sites));
        if (content.empty()) throw Refusal("it is empty");
        if (content.starts_with("== memlocus")) throw Refusal("it is text: use --report=json");
        throw Refusal(content.starts_with('{') ? "its JSON is torn or damaged" : "it is not JSON");
    }

    Input& input_;
    simdjson::dom::parser parser_;
    std::string bytes_;
    std::set<std::pair<dev_t, ino_t>> seen_;
};

}  // namespace

Input read_reports(const std::vector<std::string>& paths) {
    Input input;
    Reader reader(input);
    for (const std::string& path : paths) {
        if (path == "-") {
            reader.read_lines();
        } else if (struct stat status = {}; lstat(path.c_str(), &status) == 0) {
            reader.read(path);
        } else {
            throw std::runtime_error("cannot read " + path + ": " + std::strerror(errno));
        }
    }
    return input;
}

}  // namespace mlc::tools::merged

// A model's text is written afresh, so its comments are carried over from the old.
#include <algorithm>
#include <climits>
#include <filesystem>
#include <map>

#include "onnxrun/fix.h"
#include "runtime/core/files.h"
#include "runtime/core/unicode.h"
#include "runtime/model/model_kinds.h"

namespace onnxrun {
namespace {

struct TextLine {
  std::string_view whole, code, comment;
};

// A line ends at CR, LF or both, but not inside a string.
std::vector<TextLine> lines_of(std::string_view text) {
  std::vector<TextLine> lines;
  for (;;) {
    size_t code = 0;
    for (bool is_quoted = false; code < text.size(); ++code) {
      const char c = text[code];
      if (!is_quoted && (c == '#' || c == '\r' || c == '\n')) break;
      if (c == '"') is_quoted = !is_quoted;
      if (is_quoted && c == '\\' && code + 1 < text.size()) ++code;
    }
    const std::string_view line = text.substr(0, text.find_first_of("\r\n", code));
    lines.push_back({line, line.substr(0, code), line.substr(code)});
    text.remove_prefix(line.size());
    if (text.empty()) return lines;
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
}

// The outputs of the node that begins on a line, or "".
std::string outputs_on(std::string_view code) {
  const size_t equals = code.find('=');
  if (equals == std::string_view::npos || code.find_first_of("(<{") < equals) return "";
  std::string_view head = code.substr(0, equals);
  std::string outputs(head.substr(head.find(']') + 1));
  std::erase_if(outputs, [](char c) { return c == ' ' || c == '\t' || c == '"'; });
  return outputs;
}

// Nothing if the file is binary, or cannot be read again.
std::string text_at(const std::string& path) {
  if (path.empty() || is_special_file(path) || !std::filesystem::exists(path)) return {};
  const InputFile file(path);
  return is_text_syntax(head_of(file), path) ? decode_text(file.read_all()) : "";
}

// Each with the outputs of the node that it stands beside or above.
std::vector<std::pair<std::string, std::string>> comments_in(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> comments;
  size_t placed = 0;
  for (const auto& [whole, code, comment] : lines_of(text)) {
    if (!comment.empty()) comments.emplace_back("", comment);
    if (code.find_first_not_of(" \t") == std::string_view::npos) continue;
    for (; placed < comments.size(); ++placed) comments[placed].first = outputs_on(code);
  }
  return comments;
}

// Those whose node is gone, or that had none, go first.
void write_with_comments(const Model& model, std::string_view original, const std::string& path) {
  const std::vector<std::pair<std::string, std::string>> comments = comments_in(original);
  std::map<std::string, std::vector<std::string>> by_node;
  for (const auto& [outputs, comment] : comments) by_node[outputs].push_back(comment);
  const std::string text = model.to_text();
  std::string head, body;
  for (const TextLine& line : lines_of(text)) {
    const std::string outputs = outputs_on(line.code);
    if (auto own = by_node.extract(outputs.empty() ? "\n" : outputs)) {
      for (const std::string& comment : own.mapped())
        body.append(line.whole.substr(0, line.whole.find_first_not_of(' '))).append(comment) +=
            '\n';
    }
    body.append(line.whole) += '\n';
  }
  body.pop_back();
  for (const auto& [outputs, comment] : comments) {
    if (by_node.contains(outputs)) head.append(comment) += '\n';
  }
  write_file(path, head + body);
}

}  // namespace

void save_in_place(const Model& model, const std::string& path) {
  if (is_text_syntax(head_of(InputFile(path)), path)) {
    write_with_comments(model, text_at(path), path);
  } else {
    model.save(path);
  }
}

PipedModel load_from_pipe(const std::string& path) {
  const std::string bytes = InputFile(path).read_all(INT_MAX);
  return {Model::from_bytes(bytes), is_text_syntax(bytes, "") ? decode_text(bytes) : ""};
}

size_t save_with_comments(const Model& model, const std::string& path) {
  return save_with_comments(model, path, text_at(model.path()));
}

size_t save_with_comments(const Model& model, const std::string& path, std::string_view original) {
  const size_t count = comments_in(original).size();
  if (count > 0 && extension_of(path) == ".onnxtxt")
    return write_with_comments(model, original, path), 0;
  model.save(path);
  return count;
}

}  // namespace onnxrun

#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/api/internal/Secrets.h>
#include <sandstorm/core/base/NearestName.h>
#include <sandstorm/core/config/ConfigParser.h>
#include <sandstorm/core/config/ConfigReader.h>
#include <sandstorm/core/config/HideCredentials.h>

namespace seda::sandstorm::core {
namespace {

using api::values::equalsIgnoringCase;

/// A name holds no insertion, and no characters that come with text pasted from a web page or a word
/// processor, and that look like nothing.
void checkName(std::string_view name, const Origin& origin) {
  if (name.contains(ConfigReader::kInsertionMark))
    origin.fail("<!env> and <!secret> may stand only in a value");
  for (const std::string_view invisible : {"\u00A0", "\u202F", "\u200B", "\u3000", "\uFEFF"}) {
    if (name.contains(invisible)) {
      origin.fail(quote(name) + " holds a no-break space or another invisible character; use plain spaces");
    }
  }
}

std::string expand(std::string_view value, const ConfigReader::Line& line, bool hideSecrets) {
  std::string text;
  auto next = line.insertions.begin();
  for (const char c : value) {
    if (c != ConfigReader::kInsertionMark) {
      text += c;
    } else {
      text += hideSecrets && next->isSecret ? api::secrets::kMask : next->text;
      ++next;
    }
  }
  return text;
}

class Parser {
 public:
  explicit Parser(const std::string& file) : reader_(file) {}

  ConfigTree parse() {
    while (const auto line = reader_.next()) {
      std::string_view rest = line->text;
      while (!finished_ && rest.starts_with('<')) rest = readTag(rest, line->origin);
      if (rest.empty()) continue;
      if (finished_) {
        tree_.warn(line->origin, [&] {
          return "everything from " + quote(rest) + " on follows </sandstorm>, and is ignored";
        });
        break;
      }
      readSetting(rest, *line);
    }
    if (!open_.empty()) {
      reader_.end().fail("the file ends, but <" + open_.back().cursor.name + ">, opened at " +
                         open_.back().origin.text() + ", is not closed");
    }
    if (!finished_) reader_.end().fail("there is no <sandstorm> section");
    return std::move(tree_);
  }

 private:
  struct Section {
    ConfigTree::Cursor cursor;
    Origin origin;
  };

  /// Returns what follows the tag.
  std::string_view readTag(std::string_view text, const Origin& origin) {
    const auto end = text.find('>');
    if (end == std::string_view::npos) origin.fail("the tag " + quote(text) + " lacks its closing '>'");
    const std::string_view tag = text.substr(0, end + 1);
    const bool closes = tag.starts_with("</");
    const std::string_view name = tag.substr(closes ? 2 : 1, end - (closes ? 2 : 1));
    checkName(tag, origin);
    if (name.empty() || name.find_first_of(" <") != std::string_view::npos) {
      origin.fail("the section name in " + quote(tag) + " must be one word, without spaces");
    }
    if (name.ends_with('/'))
      origin.fail(quote(tag) + " cannot close itself: write an opening and a closing tag");
    closes ? close(name, origin) : open(name, origin);
    text.remove_prefix(tag.size());
    return text.substr(text.starts_with(' ') ? 1 : 0);
  }

  void open(std::string_view name, const Origin& origin) {
    if (open_.empty()) {
      if (!equalsIgnoringCase(name, "sandstorm")) {
        origin.fail("the outermost section is <" + std::string(name) + ">, but must be <sandstorm>");
      }
      open_.push_back({tree_.root(), origin});
      return;
    }
    if (open_.size() >= kDeepestNesting) origin.fail("sections nest more than 64 levels deep");
    const ConfigTree::Cursor& parent = open_.back().cursor;
    if (name.contains('.') && (parent.schema == nullptr || !parent.schema->holdsStages())) {
      origin.fail("the section name " + quote(name) + " holds a dot, which only a stage's name may");
    }
    open_.push_back({tree_.openSection(parent, name, origin, ConfigTree::IfPresent::Fail), origin});
  }

  void close(std::string_view name, const Origin& origin) {
    const std::string tag = "</" + std::string(name) + ">";
    if (open_.empty()) origin.fail(tag + " closes nothing: a config starts with <sandstorm>");
    const Section& section = open_.back();
    if (!equalsIgnoringCase(name, section.cursor.name)) {
      origin.fail(tag + " does not close <" + section.cursor.name + ">, opened at " + section.origin.text());
    }
    open_.pop_back();
    finished_ = open_.empty();
  }

  void readSetting(std::string_view text, const ConfigReader::Line& line) {
    const Origin& origin = line.origin;
    const std::string_view key = text.substr(0, text.find(' '));
    const std::string value(text.substr(std::min(text.size(), key.size() + 1)));
    checkName(key, origin);
    if (open_.empty()) origin.fail("a config starts with <sandstorm>, but this one with " + quote(text));
    const ConfigTree::Cursor& section = open_.back().cursor;
    if (key.contains('=')) {
      origin.fail("the key " + quote(hideCredentials("", key)) +
                  " holds '='; put a space between key and value instead");
    }
    if (key.contains('.')) {
      origin.fail("the key " + quote(key) + " holds a dot; write nested sections instead");
    }
    if (key.starts_with("//") || key.starts_with(';'))
      origin.fail("a comment starts with #, not " + quote(key));
    if (text.ends_with("</" + section.name + ">")) {
      origin.fail("a value runs to the end of its line, so </" + section.name + "> needs a line of its own");
    }
    if (key.ends_with(':') || value.starts_with("= ")) {
      tree_.warn(origin, [&] {
        return "this sets the key " + quote(key) + " to " + quote(hideCredentials(key, value)) +
               "; only a space belongs between key and value";
      });
    }
    if (line.commentTouches) {
      tree_.warn(origin, [&] {
        return "the # in the value of " + quote(key) +
               " starts a comment; put a space on each side of a comment's #, or give the value with <!env> "
               "or <!secret>";
      });
    }
    ConfigTree::Entry& entry =
        tree_.setValue(section, key, expand(value, line, false), origin, ConfigTree::IfPresent::Fail);
    if (std::ranges::any_of(line.insertions, &ConfigReader::Insertion::isSecret))
      entry.withoutSecrets = expand(value, line, true);
  }

  ConfigReader reader_;
  ConfigTree tree_;
  std::vector<Section> open_;
  bool finished_ = false;
};

}  // namespace

ConfigTree parseConfigFile(const std::string& file) { return Parser(file).parse(); }

}  // namespace seda::sandstorm::core

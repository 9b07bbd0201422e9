#include "onnxedit/editor/page_files.h"

#ifdef ONNXEDIT_PAGE

// C++20 has no #embed.
#define ONNXEDIT_EMBED(symbol, file)                                          \
  asm(".pushsection .rodata\n" #symbol ":\n.incbin \"" ONNXEDIT_PAGE "/" file \
      "\"\n.byte 0\n.popsection");                                            \
  extern "C" __attribute__((visibility("hidden")))                            \
  const char symbol[]  // NOLINT(*-macro-parentheses)

ONNXEDIT_EMBED(onnxedit_page_html, "index.html");
ONNXEDIT_EMBED(onnxedit_page_script, "app.js");
ONNXEDIT_EMBED(onnxedit_page_style, "app.css");

std::vector<onnxedit::PageFile> onnxedit::PageFiles() {
  return {{"", "text/html; charset=utf-8", onnxedit_page_html},
          {"app.js", "text/javascript; charset=utf-8", onnxedit_page_script},
          {"app.css", "text/css; charset=utf-8", onnxedit_page_style}};
}

#else

std::vector<onnxedit::PageFile> onnxedit::PageFiles() { return {}; }

#endif

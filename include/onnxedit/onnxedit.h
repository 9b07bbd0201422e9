// Everything. What compare.h, precision.h, samples.h, session.h and simplify.h declare is in the
// CMake target onnxedit::runtime; the rest is in onnxedit::onnxedit.
#ifndef ONNXEDIT_ONNXEDIT_H_
#define ONNXEDIT_ONNXEDIT_H_

// IWYU pragma: begin_exports
#include "onnxedit/check.h"
#include "onnxedit/clip.h"
#include "onnxedit/compare.h"
#include "onnxedit/constants.h"
#include "onnxedit/convert.h"
#include "onnxedit/diff.h"
#include "onnxedit/difference.h"
#include "onnxedit/dim.h"
#include "onnxedit/dims.h"
#include "onnxedit/element_type.h"
#include "onnxedit/extract.h"
#include "onnxedit/graph.h"
#include "onnxedit/info.h"
#include "onnxedit/io.h"
#include "onnxedit/merge.h"
#include "onnxedit/model.h"
#include "onnxedit/precision.h"
#include "onnxedit/progress.h"
#include "onnxedit/rewriter.h"
#include "onnxedit/samples.h"
#include "onnxedit/select.h"
#include "onnxedit/session.h"
#include "onnxedit/shapes.h"
#include "onnxedit/simplify.h"
#include "onnxedit/status_macros.h"
#include "onnxedit/surgery.h"
#include "onnxedit/tensor.h"
#include "onnxedit/transaction.h"
// IWYU pragma: end_exports

#endif  // ONNXEDIT_ONNXEDIT_H_

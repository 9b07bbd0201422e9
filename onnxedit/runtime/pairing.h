// Which inputs and outputs of one model are which of another.
#ifndef ONNXEDIT_RUNTIME_PAIRING_H_
#define ONNXEDIT_RUNTIME_PAIRING_H_

#include "onnxedit/compare.h"
#include "onnxedit/runtime/parts.h"

namespace onnxedit {

// Names in the reference, each with its name in the other model. The reference's may be those of
// inner values, if the other model is a part of it.
struct Pairing {
  NameMap inputs;
  NameMap outputs;
};

NameMap Reversed(NameMap names);

// For any two models. Outputs go by name. So do inputs, but those left over go in order if both
// models have as many.
Pairing PairByName(const Model& a, const Model& b);

// For a model and an edit of it, through renames. Without a `lineage`, `is_part` says that the
// edited model's inputs and outputs may be named after inner values of the original.
Pairing PairEdited(const Model& original, const Model& edited, const Lineage* lineage,
                   bool is_part);

// Notes the outputs that only one of them has.
void NoteUnpaired(const Model& a, const Model& b, const Pairing& pairing, std::string_view a_name,
                  std::string_view b_name, Comparison& comparison);

// Whether the models have the same ops in the same order, as after a rename.
bool HaveSameOps(const Model& a, const Model& b);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_PAIRING_H_

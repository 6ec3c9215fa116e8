// What the passes tell a LayerNormalization. No model file may hold this attribute.
#pragma once

namespace tare::internal::normalization_attribute {

/// 1 if the node stands for a Mul and an Add, which broadcast both ways: where the input's last
/// axis is 1, the result is as wide as the scale or the bias.
inline constexpr const char* may_widen = "tare.may_widen";

}  // namespace tare::internal::normalization_attribute

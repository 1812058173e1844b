#pragma once

namespace mlc::hook {

// Makes every core that runs this process drop the instructions it has fetched ahead.
void synchronise_cores();

}  // namespace mlc::hook

/** The safetensors header and index, and folders that several ranks save to. Not API. */
@NullMarked
package io.viceroy.internal.file;

import org.jspecify.annotations.NullMarked;

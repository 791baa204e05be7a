/** Viceroy in a Spring Boot application. */
@NullMarked
package io.viceroy.spring;

import org.jspecify.annotations.NullMarked;

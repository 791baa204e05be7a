package io.viceroy.internal.topology;

/**
 * One port of an RDMA card.
 *
 * @param gigabitsPerSecond zero if unknown
 */
public record Adapter(String device, int port, Place place, boolean active, int gigabitsPerSecond) {}

<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.viceroy</groupId>
    <artifactId>viceroy-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>viceroy-integration-tests</artifactId>
  <description>Several JVMs, several hosts, faults and benchmarks</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
    <maven.javadoc.skip>true</maven.javadoc.skip>
    <maven.source.skip>true</maven.source.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.viceroy</groupId>
      <artifactId>viceroy-mesh</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.viceroy</groupId>
      <artifactId>viceroy-cli</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.viceroy</groupId>
      <artifactId>viceroy-examples</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.viceroy</groupId>
      <artifactId>viceroy-rdma-core</artifactId>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.tngtech.archunit</groupId>
      <artifactId>archunit</artifactId>
      <version>1.5.1</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.code-intelligence</groupId>
      <artifactId>jazzer</artifactId>
      <version>0.30.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <!-- A peer in bin/benchmark. -->
      <groupId>org.apache.arrow</groupId>
      <artifactId>flight-core</artifactId>
      <version>19.0.0</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <skipIfEmpty>true</skipIfEmpty>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- No test needs Arrow Flight's many jars, and each JVM that a test starts would open them all. -->
          <classpathDependencyExcludes>
            <exclude>org.apache.arrow:*</exclude>
            <exclude>io.grpc:*</exclude>
            <exclude>io.netty:*</exclude>
            <exclude>com.google.*:*</exclude>
          </classpathDependencyExcludes>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>

<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <!-- It has no parent, or importing it would also pin the user's Jackson, Pekko and JUnit. -->
  <groupId>io.viceroy</groupId>
  <artifactId>viceroy-bom</artifactId>
  <version>0.1.0-SNAPSHOT</version>
  <packaging>pom</packaging>
  <description>Keeps Viceroy's jars at one version, as they use each other's internals</description>

  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
    </license>
  </licenses>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.viceroy</groupId>
        <artifactId>viceroy-wire</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.viceroy</groupId>
        <artifactId>viceroy-rdma-core</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.viceroy</groupId>
        <artifactId>viceroy-actors</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.viceroy</groupId>
        <artifactId>viceroy-mesh</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.viceroy</groupId>
        <artifactId>viceroy-spring-boot-starter</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.1.4</version>
        </plugin>
        <!-- Goals that are run on the whole build, such as spotless:apply, must be known in every module. -->
        <plugin>
          <artifactId>maven-dependency-plugin</artifactId>
          <version>3.8.1</version>
        </plugin>
        <plugin>
          <groupId>com.diffplug.spotless</groupId>
          <artifactId>spotless-maven-plugin</artifactId>
          <version>3.11.0</version>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>

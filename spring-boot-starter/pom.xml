<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.viceroy</groupId>
    <artifactId>viceroy-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>viceroy-spring-boot-starter</artifactId>
  <description>Gives a Spring Boot service a node and a followed model, with health and metrics</description>

  <properties>
    <module.name>io.viceroy.spring</module.name>
  </properties>

  <!-- Spring Boot's BOM is not imported, as every build of any module would have to download it. -->
  <dependencies>
    <dependency>
      <groupId>io.viceroy</groupId>
      <artifactId>viceroy-actors</artifactId>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-actuator</artifactId>
      <!-- The oldest line that runs on Java 25. The application's own version takes its place. -->
      <version>3.5.16</version>
    </dependency>
    <dependency>
      <!-- Spring Boot 4 has moved the health API here, and its actuator brings this. -->
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-health</artifactId>
      <version>4.2.1</version>
      <scope>provided</scope>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
